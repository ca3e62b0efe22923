"""Real Kafka and Redis, and the tweets, for the stream benchmarks."""

import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.platform import Platform, fresh_settings
from starter import CACHE, CORPORA
from upstander.schemas.post import Post
from upstander.trainer.reader import PostFile

SOSNET = CORPORA / "sosnet" / "cyberbullying_tweets.csv"
RECIPES = {"linear": "stemmed-counts", "MLP": "text-two-stage"}


@contextmanager
def fresh_platform(addresses: Mapping[str, str], partitions: int = 6) -> Iterator[Platform]:
    with TemporaryDirectory() as folder, Platform(fresh_settings(addresses), Path(folder)) as fresh:
        fresh.create_topics(partitions)
        yield fresh


def tweets() -> list[Post]:
    if not SOSNET.exists():
        sys.exit(f"{SOSNET} is missing; set CORPORA to the folder of the public corpora.")
    return [post for batch in PostFile(SOSNET).batches() for post in batch.posts]


def sosnet_model(kind: str) -> Path:
    """The model of one of `RECIPES`, trained the first time that it is asked for."""
    folder = CACHE / "models" / f"sosnet-{RECIPES[kind]}"
    if not folder.exists():
        train = ["train", SOSNET, "--recipe", RECIPES[kind], "--out", folder]
        subprocess.run([sys.executable, "-m", "upstander", *train], check=True, stdout=sys.stderr)
    return folder
