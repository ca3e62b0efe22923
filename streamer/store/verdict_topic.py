"""The real `VerdictTopic`. It connects when it is first used, and again after any failure."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from kafka import KafkaProducer

from upstander.cases.columns import DAY_MS
from upstander.cases.database import Database
from upstander.cases.verdicts import Verdicts
from upstander.schemas.errors import UpstanderError
from upstander.schemas.messages import Verdict
from upstander.schemas.records import LocalRecord, Record
from upstander.streamer import cluster
from upstander.streamer.store.ingest import Ingest, open_ingest

_WAIT_SECONDS = 10
# A verdict that was reported as failed must not be sent minutes later.
_PRODUCER_LIMITS = {
    "max_block_ms": 5_000,
    "request_timeout_ms": 5_000,
    "delivery_timeout_ms": 9_000,
}


@contextmanager
def open_verdicts(database: Database) -> Iterator[Verdicts]:
    with closing(KafkaVerdictTopic(database)) as topic:
        yield Verdicts(database, topic)


class KafkaVerdictTopic:
    def __init__(self, database: Database) -> None:
        self._database, self._settings = database, database.settings
        self._lock, self._stack = threading.Lock(), ExitStack()
        self._clients: tuple[Ingest, KafkaProducer] | None = None

    def catch_up(self) -> None:
        with self._connected() as (ingest, _):
            ingest.catch_up(["forgotten", "verdicts"])

    def send(self, verdicts: Sequence[Verdict], timestamp: int) -> list[Record]:
        topic = self._settings.topic("verdicts")
        values = [verdict.model_dump_json().encode() for verdict in verdicts]
        with self._connected() as (_, producer):
            keys = ((verdict.post_id or "").encode() for verdict in verdicts)
            sends = [producer.send(topic, v, next(keys), timestamp_ms=timestamp) for v in values]
            places = [send.get(_WAIT_SECONDS) for send in sends]
        # A topic may set its own times. The demo's broker keeps ours, but answers with one in 1970.
        times = (place.timestamp if place.timestamp > DAY_MS else timestamp for place in places)
        return [
            LocalRecord(topic, value, time, place.partition, place.offset)
            for value, time, place in zip(values, times, places, strict=True)
        ]

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def _connected(self) -> Iterator[tuple[Ingest, KafkaProducer]]:
        if not self._lock.acquire(timeout=_WAIT_SECONDS):
            raise UpstanderError("Kafka is slow to answer; try again in a moment.")
        try:
            # On a failure this closes the clients, which turn its error into a sentence.
            with self._stack as stack:
                clients, self._clients = self._clients, None
                clients = clients or (
                    stack.enter_context(open_ingest(self._database)),
                    stack.enter_context(cluster.producer(self._settings, **_PRODUCER_LIMITS)),
                )
                yield clients
                self._clients, self._stack = clients, stack.pop_all()
        finally:
            self._lock.release()
