"""Reading recent flags, audits and verdicts from Kafka, which alone has the posts' text."""

from collections.abc import Iterator, Sequence
from itertools import islice

from kafka import KafkaConsumer, TopicPartition

from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.batches import Partition
from upstander.streamer.monitor.messages import MonitorMessages, decode

CLOCK_SLACK_SECONDS = 60  # how far a worker's clock may be from ours
_CHUNK_SIZE = 500


class MessageReader:
    """Reads topics from a given time on. Each `read` continues where the last one ended."""

    def __init__(
        self, consumer: KafkaConsumer, settings: Settings, names: Sequence[str], since: float
    ) -> None:
        self._consumer, self._settings, self._since = consumer, settings, int(since * 1000)
        self._topics = [settings.topic(name) for name in names]
        self._next_offsets: dict[Partition, int] = {}

    def read(self) -> Iterator[MonitorMessages]:
        held = cluster.extents(self._consumer, self._topics)
        if new := {TopicPartition(*at): self._since for at in held if at not in self._next_offsets}:
            for partition, first in self._consumer.offsets_for_times(new).items():
                at = Partition(*partition)
                self._next_offsets[at] = first.offset if first else held[at].stop
        unread = {
            at: range(max(self._next_offsets[at], span.start), span.stop)
            for at, span in held.items()
        }
        records = cluster.read(self._consumer, unread)
        while some := list(islice(records, _CHUNK_SIZE)):
            yield decode(some, self._settings)
        self._next_offsets = {at: span.stop for at, span in held.items()}
