"""A whole deployment under a fresh prefix, which leaves nothing behind."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from upstander.schemas.errors import UpstanderError
from upstander.schemas.feed import Feed
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.streamer import cluster
from upstander.streamer.processes import AppProcess
from upstander.streamer.topics import create_topics, our_topics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sandbox:
    settings: Settings
    children: dict[str, AppProcess]

    def wait_until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            for child in self.children.values():
                child.raise_if_ended()
            time.sleep(0.1)

    def wait_until_ready(self) -> None:
        self.wait_until(lambda: all(child.ready() for child in self.children.values()))


def isolated(settings: Settings) -> Settings:
    """The same settings under a new random prefix, so that nothing live hears of the replay."""
    prefix = f"{settings.prefix[:150]}-replay-{secrets.token_hex(4)}"
    topics = {"prefix": prefix, "post_topics": (f"{prefix}.posts",), "feed": Feed(), "feeds": {}}
    stores = {"redis": None, "database": None}
    return settings.model_copy(update=topics | {"webhook_url": None, "webhooks": {}} | stores)


def all_topics(settings: Settings) -> list[str]:
    return [*settings.post_topics, *our_topics(settings)]


@contextmanager
def sandbox(settings: Settings, model: Classifier, roles: Sequence[str]) -> Iterator[Sandbox]:
    """Run these commands on settings from `isolated`, with this model live.

    They are still starting when the block begins, so that its own work can go on meanwhile.
    """
    with ExitStack() as undo:
        # The short retention is for a replay that is killed before it can clean up.
        if create_topics(settings, all_topics(settings), partitions=1, retention_days=2):
            undo.callback(_delete_topics, settings, roles)
        folder = Path(undo.enter_context(TemporaryDirectory()))
        database = SecretStr(f"sqlite:///{folder / 'cases.sqlite'}")
        settings = settings.model_copy(update={"database": database})
        worker_options = _save(model, folder)
        children = {}
        for role in roles:
            options = worker_options if role == "worker" else []
            child = AppProcess(settings, [role, *options], folder / f"{role}.log")
            children[role] = undo.enter_context(child.start())
        for child in children.values():
            undo.callback(child.terminate)  # so that they all stop at once
        yield Sandbox(settings, children)


def _save(model: Classifier, folder: Path) -> list[str]:
    """The options that give a worker this model."""
    model.bundle.with_card(thresholds=model.thresholds).save(folder / "model")
    options = ["--model", str(folder / "model")]
    if model.policy:
        (folder / "policy.toml").write_text(model.policy.text, encoding="utf-8")
        options += ["--policy", str(folder / "policy.toml")]
    return options


def _delete_topics(settings: Settings, roles: Sequence[str]) -> None:
    try:
        with cluster.admin(settings) as admin:
            admin.delete_groups([f"{settings.prefix}.{role}" for role in roles])
            admin.delete_topics(all_topics(settings))
    except UpstanderError as error:
        log.warning("Some of what is named %s is left. %s", settings.prefix, error)
