"""The models that the starter is measured against, each run as its own users run it."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import fasttext
import numpy as np
import profanity_check
import torch
from numpy.typing import NDArray

from starter import teacher
from starter.corpora import public_posts

DETOXIFY_BATCH = 16


def toxic_bert(texts: Sequence[str]) -> NDArray[np.floating]:
    """Its `toxic` output, from the cache where it is there."""
    return teacher.scores(texts)[:, 0]


def toxic_bert_uncached(texts: Sequence[str], precision: torch.dtype) -> None:
    """Detoxify runs it in float32. Some processors are much faster in bfloat16."""
    for start in range(0, len(texts), DETOXIFY_BATCH):
        teacher.predict(texts[start : start + DETOXIFY_BATCH], precision)


def alt_profanity_check(texts: Sequence[str]) -> NDArray[np.floating]:
    return profanity_check.predict_prob(texts)


def trained_fasttext() -> Callable[[Sequence[str]], object]:
    """With word pairs and subwords, on the starter's labelled corpora. It is here for its speed."""
    posts = public_posts().dropna(subset="abusive")
    labelled = zip(posts.abusive >= 0.5, _lines(posts.text.tolist()), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "posts.txt"
        file.write_text("".join(f"__label__{label} {line}\n" for label, line in labelled), "utf-8")
        model = fasttext.train_supervised(
            str(file), dim=16, epoch=1, wordNgrams=2, minn=3, maxn=5, thread=1, verbose=0
        )
    return lambda texts: model.predict(_lines(texts))


def _lines(texts: Sequence[str]) -> list[str]:
    return [text.lower().replace("\n", " ") for text in texts]
