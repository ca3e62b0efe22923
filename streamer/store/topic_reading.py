"""Reading Kafka for what the database does not hold."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from kafka import KafkaConsumer, TopicPartition

from upstander.cases.erasure import is_erased
from upstander.cases.statements import chunks
from upstander.schemas.decision import Audit, Flag, read_audit, read_flag
from upstander.schemas.erasure import names_any, people_in
from upstander.schemas.post import Post
from upstander.schemas.records import Record
from upstander.schemas.settings import Settings
from upstander.streamer import cluster, decoding


def read_decisions(
    consumer: KafkaConsumer, settings: Settings, name: str
) -> Iterator[Flag | Audit]:
    """All that Kafka has of the "flags" or the "audits"."""
    for record in cluster.read(consumer, cluster.extents(consumer, [settings.topic(name)])):
        with suppress(ValueError):
            yield (read_flag if name == "flags" else read_audit)(record.value or b"")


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


def nameless_audits(
    consumer: KafkaConsumer, settings: Settings, times: Mapping[str, float]
) -> set[str]:
    """The ids of the audits that a flag or a post ties to these people. `times` is by digest.

    Release 0.1.0's audits name nobody, so forgetting a person has to find theirs in Kafka.
    """
    nameless = defaultdict(list)
    for audit in read_decisions(consumer, settings, "audits"):
        if audit.source is None and not people_in(audit):
            nameless[audit.post_id].append(audit)

    def their_posts() -> Iterator[tuple[str, str | None]]:
        for flag in read_decisions(consumer, settings, "flags"):
            if flag.post_id in nameless and is_erased(flag, times):
                yield flag.post_id, None  # any text: the audit may be of an edit
        for record, post_id, post in read_posts(consumer, settings, settings.post_topics):
            if post_id in nameless and names_any(people_in(post), record.timestamp / 1000, times):
                yield post_id, post.text

    return {
        audit.id
        for post_id, text in (their_posts() if nameless else ())
        for audit in nameless[post_id]
        if text is None or audit.text in (None, text)
    }
