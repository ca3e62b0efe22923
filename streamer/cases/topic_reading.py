"""Reading recent messages from Kafka, which alone has the posts' text."""

from collections.abc import Iterator, Sequence
from itertools import islice

from kafka import KafkaConsumer, TopicPartition

from upstander.schemas.decision import Audit, Flag
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.streamer import cluster, decoding
from upstander.streamer.batches import Partition, Record
from upstander.streamer.monitor.messages import MonitorMessages, decode

CLOCK_SLACK_SECONDS = 60  # how far a worker's clock may be from ours
_CHUNK_SIZE = 500


class TopicReader:
    """Reads topics from a given time on. Each `read` continues where the last one ended.

    Readers may share a consumer, if each finishes a `read` before another starts one.
    """

    def __init__(self, consumer: KafkaConsumer, topics: Sequence[str], since: float = 0) -> None:
        self._consumer, self._topics, self._since = consumer, topics, int(since * 1000)
        self._next_offsets: dict[Partition, int] = {}

    def read(self) -> Iterator[list[Record]]:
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
            yield some
        self._next_offsets = {at: span.stop for at, span in held.items()}


class MessageReader:
    """A `TopicReader` of flags, audits or verdicts, which decodes them."""

    def __init__(
        self, consumer: KafkaConsumer, settings: Settings, names: Sequence[str], since: float = 0
    ) -> None:
        self._settings = settings
        self._reader = TopicReader(consumer, [settings.topic(name) for name in names], since)

    def read(self) -> Iterator[MonitorMessages]:
        return (decode(records, self._settings) for records in self._reader.read())

    def decisions(self) -> Iterator[Flag | Audit]:
        for messages in self.read():
            yield from messages.audits
            yield from messages.flags


def read_posts(
    consumer: KafkaConsumer, settings: Settings, topics: Sequence[str], since: float = 0
) -> Iterator[tuple[Record, str, Post]]:
    """Each message, post id and post that is still in those of these topics that we can see."""
    visible = sorted(consumer.topics().intersection(topics))
    for records in TopicReader(consumer, visible, since).read():
        decoded = decoding.decode(records, settings)
        for record, post in zip(decoded.records, decoded.posts, strict=True):
            yield record, decoding.post_id(post, record), post
