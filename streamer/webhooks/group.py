"""A webhook's consumer group, which keeps its place and chooses the monitor that sends it.

One sender must see all of a webhook's events, or a raid would give a digest from each monitor. So
the members subscribe only to PREFIX.forgotten, and whoever is given its first partition sends.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from kafka import KafkaConsumer, TopicPartition

from upstander.schemas.records import Partition
from upstander.schemas.settings import Settings
from upstander.streamer import cluster

_RECOMMIT_SECONDS = 3_600  # Kafka expires the offsets of topics that a group does not subscribe to


def group_name(settings: Settings, name: str) -> str:
    return f"{settings.prefix}.webhook.{name}"


def has_sender(settings: Settings, name: str) -> bool:
    group = group_name(settings, name)
    with cluster.admin(settings) as admin:
        return bool(admin.describe_groups([group])[group]["members"])


def committed(consumer: KafkaConsumer, partitions: Iterable[Partition]) -> dict[Partition, int]:
    offsets = {one: consumer.committed(TopicPartition(*one)) for one in partitions}
    return {partition: offset for partition, offset in offsets.items() if offset is not None}


class Membership:
    def __init__(self, consumer: KafkaConsumer, topic: str) -> None:
        consumer.subscribe([topic])
        self.consumer, self._senders_partition = consumer, TopicPartition(topic, 0)
        self._committed: Mapping[Partition, int] = {}
        self._committed_at = time.monotonic()

    def is_sender(self, wait_seconds: float) -> bool:
        """Take part in the group for this long, and say whether it is our turn to send."""
        self.consumer.pause(*self.consumer.assignment())
        self.consumer.poll(timeout_ms=int(wait_seconds * 1000))
        return self._senders_partition in self.consumer.assignment()

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        now = time.monotonic()
        if offsets == self._committed and now - self._committed_at < _RECOMMIT_SECONDS:
            return
        if cluster.commit(self.consumer, offsets):  # if not, the next call does
            self._committed, self._committed_at = offsets, now


@contextmanager
def membership(settings: Settings, name: str) -> Iterator[Membership]:
    session_ms = int(settings.session_timeout_seconds * 1000)
    timing = {"session_timeout_ms": session_ms, "heartbeat_interval_ms": min(1000, session_ms // 3)}
    with cluster.reader(settings, group_name(settings, name), **timing) as consumer:
        yield Membership(consumer, settings.topic("forgotten"))
