"""Reading Kafka for what the database does not hold."""

from collections.abc import Iterator, Sequence

from kafka import KafkaConsumer, TopicPartition

from upstander.cases.statements import chunks
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.streamer import cluster, decoding
from upstander.streamer.batches import Record
from upstander.streamer.monitor.messages import decode


def read_decisions(
    consumer: KafkaConsumer, settings: Settings, name: str
) -> Iterator[Flag | Audit]:
    """All that Kafka has of the "flags" or the "audits"."""
    for record in cluster.read(consumer, cluster.extents(consumer, [settings.topic(name)])):
        messages = decode([record], settings)
        yield from messages.flags or messages.audits


def read_posts(
    consumer: KafkaConsumer, settings: Settings, topics: Sequence[str], since_ms: int = 0
) -> Iterator[tuple[Record, str, Post]]:
    """Each message, post id and post that is still in those of these topics that we can see."""
    held = cluster.extents(consumer, sorted(consumer.topics().intersection(topics)))
    if held and since_ms > 0:
        firsts = consumer.offsets_for_times({TopicPartition(*at): since_ms for at in held})
        held = {
            at: range(first.offset, span.stop)
            for at, span in held.items()
            if (first := firsts[TopicPartition(*at)])
        }
    for records in chunks(cluster.read(consumer, held), 500):
        decoded = decoding.decode(records, settings)
        for record, post in zip(decoded.records, decoded.posts, strict=True):
            yield record, decoding.post_id(post, record), post
