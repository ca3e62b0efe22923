"""How far a consumer is behind, and the ways in which messages can fail to reach it."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge

from upstander.schemas.records import Partition

log = logging.getLogger(__name__)

_WARN_SECONDS = 60


class Lag(NamedTuple):
    position: int
    waiting: int  # all messages after it
    blocked: int  # those of them that can't be read until an open transaction ends


class LagMetrics:
    def __init__(self, metrics: CollectorRegistry, topics: Sequence[str]) -> None:
        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"upstander_{name}", meaning, ["topic", *labels], registry=metrics)

        self._waiting = gauge(
            "consumer_lag", "Messages that wait in a partition of this process.", "partition"
        )
        self._stalled = gauge(
            "consumer_stalled_seconds", "How long they have waited with none read.", "partition"
        )
        self._missing = gauge("topic_missing", "1 while a topic to read does not exist.")
        self._lost = Counter(
            "upstander_lost_messages",
            "Messages that Kafka deleted before they were read.",
            ["topic"],
            registry=metrics,
        )
        for topic in topics:
            self._missing.labels(topic)
            self._lost.labels(topic)
        self._missing_topics: set[str] = set()
        self._since: dict[Partition, tuple[int, float]] = {}  # a position, and when it was reached
        self._warned: set[Partition] = set()

    def report(self, lags: Mapping[Partition, Lag]) -> None:
        now = time.monotonic()
        for revoked in self._since.keys() - lags.keys():
            del self._since[revoked]
            self._waiting.remove(*revoked)
            self._stalled.remove(*revoked)
        for partition, lag in lags.items():
            position, since = self._since.get(partition, (None, now))
            if position != lag.position or not lag.waiting:
                since = now
                self._warned.discard(partition)
            self._since[partition] = lag.position, since
            self._waiting.labels(*partition).set(lag.waiting)
            self._stalled.labels(*partition).set(now - since)
            blocked = 0 < lag.waiting == lag.blocked and now - since > _WARN_SECONDS
            if blocked and partition not in self._warned:
                log.warning("%s partition %d waits for a producer's open transaction.", *partition)
                self._warned.add(partition)

    def report_missing(self, topics: Collection[str]) -> None:
        for topic in self._missing_topics.symmetric_difference(topics):
            self._missing.labels(topic).set(topic in topics)
            if topic in topics:
                log.error("Kafka no longer has %s; waiting for it to be created again.", topic)
        self._missing_topics = set(topics)

    def count_lost(self, partition: Partition, offsets: range) -> None:
        self._lost.labels(partition.topic).inc(len(offsets))
        log.error(
            "Kafka deleted %d messages of %s partition %d, from offset %d, before we read them.",
            len(offsets),
            *partition,
            offsets.start,
        )
