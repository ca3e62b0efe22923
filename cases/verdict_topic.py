"""The real `VerdictTopic`. It connects when it is first used, and again after any failure."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from kafka import KafkaProducer

from upstander.cases.database import Database
from upstander.cases.following import connected_indexer
from upstander.cases.indexer import Indexer
from upstander.cases.verdicts import Verdicts
from upstander.schemas.errors import UpstanderError
from upstander.schemas.verdict import Verdict
from upstander.streamer import cluster
from upstander.streamer.batches import Record

_WAIT_SECONDS = 10
# A verdict that was reported as failed must not be sent minutes later.
_PRODUCER_LIMITS = {
    "max_block_ms": 5_000,
    "request_timeout_ms": 5_000,
    "delivery_timeout_ms": 9_000,
}


@dataclass
class Message:
    """A `Record` that no consumer has read."""

    topic: str
    value: bytes | None
    timestamp: int
    partition: int = 0
    offset: int = -1


@contextmanager
def open_verdicts(database: Database) -> Iterator[Verdicts]:
    with closing(KafkaVerdictTopic(database)) as topic:
        yield Verdicts(database, topic)


class KafkaVerdictTopic:
    def __init__(self, database: Database) -> None:
        self._database, self._settings = database, database.settings
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._clients: tuple[Indexer, KafkaProducer] | None = None

    def catch_up(self) -> None:
        with self._connected() as (indexer, _):
            indexer.catch_up(["forgotten", "verdicts"])

    def send(self, verdicts: Sequence[Verdict], timestamp: int) -> list[Record]:
        topic = self._settings.topic("verdicts")
        values = list(map(_encoded, verdicts))
        with self._connected() as (_, producer):
            sending = [
                producer.send(topic, value, (one.post_id or "").encode(), timestamp_ms=timestamp)
                for one, value in zip(verdicts, values, strict=True)
            ]
            places = [one.get(_WAIT_SECONDS) for one in sending]
        return [
            Message(topic, value, place.timestamp, place.partition, place.offset)
            for value, place in zip(values, places, strict=True)
        ]

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def _connected(self) -> Iterator[tuple[Indexer, KafkaProducer]]:
        if not self._lock.acquire(timeout=_WAIT_SECONDS):
            raise UpstanderError("Kafka is slow to answer; try again in a moment.")
        try:
            # On a failure this closes the clients, which turn its error into a sentence.
            with self._stack as stack:
                clients, self._clients = self._clients, None
                clients = clients or (
                    stack.enter_context(connected_indexer(self._database)),
                    stack.enter_context(cluster.producer(self._settings, **_PRODUCER_LIMITS)),
                )
                yield clients
                self._clients, self._stack = clients, stack.pop_all()
        finally:
            self._lock.release()


def _encoded(verdict: Verdict) -> bytes:
    """With no `classes`, release 0.1.0 skips a withdrawal, and does not take it for "harmless"."""
    return verdict.model_dump_json(exclude={"classes"} if verdict.withdrawn else None).encode()
