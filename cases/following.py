"""Keeping a database up to date with Kafka: once, or on threads that wait out any outage."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from upstander.cases.columns import DAY_MS, now_ms
from upstander.cases.database import Database, DatabaseUnavailable, open_database
from upstander.cases.edits import check_edits
from upstander.cases.erasing import continue_erasing
from upstander.cases.indexer import TOPICS, Indexer, Progress, no_progress
from upstander.cases.indexing import BATCH_SIZE
from upstander.cases.search import warm_up_search
from upstander.schemas.errors import UpstanderError, safe_reason
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.topics import create_topics

log = logging.getLogger(__name__)

# A verdict waits for a request for offsets, which queues behind any fetch that found nothing.
_READER_LIMITS: dict[str, Any] = {
    "request_timeout_ms": 15_000,
    "fetch_max_wait_ms": 5,
    "retry_backoff_ms": 20,
}
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2
_TIDY_SECONDS = 600
_EDIT_CHECK_SECONDS = 6 * 3600  # each check may read days of the post topics
_EDIT_CHECK_DAYS = 7  # how far back the first one looks: what Kafka keeps by default


@dataclass(frozen=True)
class Status:
    live: bool = False  # it has caught up since it last connected, and is not far behind now
    behind: int = 0  # messages
    problem: str | None = None  # the outage that it is waiting out, in a sentence


class _Stopped(Exception):
    pass


@contextmanager
def connected_indexer(database: Database) -> Iterator[Indexer]:
    settings = database.settings
    topics = [settings.topic(name) for name in TOPICS]
    with cluster.reader(settings, **_READER_LIMITS) as consumer:
        if not consumer.topics().issuperset(topics):
            # This fails where we may not see a topic, which would otherwise look empty.
            create_topics(settings, topics)
        yield Indexer(database, consumer)


@contextmanager
def caught_up(settings: Settings, progress: Progress = no_progress) -> Iterator[Database]:
    """For a command: the lasting database or else a temporary one, with all that Kafka has."""
    with open_database(settings, or_temporary=True) as database:
        with connected_indexer(database) as indexer:
            indexer.tidy(progress)
        yield database


@contextmanager
def following(database: Database) -> Iterator[Callable[[], Status]]:
    """Index on a thread until the block ends. This gives a function that says how it is going."""
    follower = _Follower(database)
    thread = threading.Thread(target=follower.run, name="indexer", daemon=True)
    thread.start()
    threading.Thread(target=follower.check_edits, name="edit-checks", daemon=True).start()
    threading.Thread(target=follower.keep_search_warm, name="search", daemon=True).start()
    try:
        yield lambda: follower.status
    finally:
        follower.stopping.set()
        thread.join(_RETRY_SECONDS)  # it may be waiting for Kafka, and stopping it loses nothing


class _Follower:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.status, self.stopping = Status(), threading.Event()

    def check_edits(self) -> None:
        """This has a thread of its own, so that no new case waits for it."""
        since, pause = now_ms() - _EDIT_CHECK_DAYS * DAY_MS, _RETRY_SECONDS
        while not self.stopping.wait(pause):
            if not self.status.live:
                pause = _RETRY_SECONDS
                continue
            try:
                started = now_ms()
                check_edits(self._database, since)
                since, pause = started - _EDIT_CHECK_SECONDS * 1000, _EDIT_CHECK_SECONDS
            except Exception as error:
                log.warning("Can't check verdicts against the post topics: %s", safe_reason(error))
                pause = _TIDY_SECONDS

    def keep_search_warm(self) -> None:
        while not self.stopping.is_set():
            with suppress(DatabaseUnavailable):  # the indexer reports an outage
                warm_up_search(self._database)
            self.stopping.wait(_TIDY_SECONDS)

    def run(self) -> None:
        with suppress(_Stopped):
            while not self.stopping.is_set():
                try:
                    self._follow()
                except _Stopped:
                    raise
                except Exception as error:
                    problem = safe_reason(error)
                    if not isinstance(error, UpstanderError):
                        problem = f"Indexing failed with {problem}."
                    if problem != self.status.problem:
                        log.warning("%s Trying again until it works.", problem)
                    self.status = Status(problem=problem)
                    self.stopping.wait(_RETRY_SECONDS)

    def _follow(self) -> None:
        tidy_at = 0.0
        with connected_indexer(self._database) as indexer:
            while not self.stopping.is_set():
                indexer.catch_up(progress=self._note_progress)
                self.status = Status(live=True)
                continue_erasing(self._database)
                if time.monotonic() >= tidy_at:
                    indexer.tidy(self._note_progress)
                    tidy_at = time.monotonic() + _TIDY_SECONDS
                self.stopping.wait(_POLL_SECONDS)

    def _note_progress(self, done: int, total: int) -> None:
        if self.stopping.is_set():
            raise _Stopped
        behind = total - done
        self.status = Status(self.status.live and behind < BATCH_SIZE, behind)
