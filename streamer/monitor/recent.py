"""Reading the last stretch of the monitor's topics, for the commands that need a post's text."""

from collections.abc import Iterator, Sequence
from itertools import islice

from kafka import KafkaConsumer, TopicPartition

from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.batches import Partition
from upstander.streamer.monitor.news import News, decode

_AT_ONCE = 500


class Recent:
    """Some topics from a time onwards. Each reading goes on from where the last one ended."""

    def __init__(
        self, consumer: KafkaConsumer, settings: Settings, names: Sequence[str], since: float
    ) -> None:
        self._consumer, self._settings, self._since = consumer, settings, int(since * 1000)
        self._topics = [settings.topic(name) for name in names]
        self._next: dict[Partition, int] = {}

    def read(self) -> Iterator[News]:
        held = cluster.extents(self._consumer, self._topics)
        if new := {TopicPartition(*at): self._since for at in held if at not in self._next}:
            for partition, first in self._consumer.offsets_for_times(new).items():
                at = Partition(*partition)
                self._next[at] = first.offset if first else held[at].stop
        unread = {
            at: range(max(self._next[at], span.start), span.stop) for at, span in held.items()
        }
        records = cluster.read(self._consumer, unread)
        while some := list(islice(records, _AT_ONCE)):
            yield decode(some, self._settings)
        self._next = {at: span.stop for at, span in held.items()}
