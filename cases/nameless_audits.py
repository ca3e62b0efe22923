"""Release 0.1.0's audits name nobody, so forgetting a person has to find theirs in Kafka."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from kafka import KafkaConsumer

from upstander.cases.erasing import is_erased
from upstander.cases.saving import people_in
from upstander.cases.topic_reading import read_decisions, read_posts
from upstander.schemas.settings import Settings
from upstander.streamer.incidents.forgetting import names_any


def nameless_audits(
    consumer: KafkaConsumer, settings: Settings, times: Mapping[str, float]
) -> set[str]:
    """The ids of those that a flag or a post ties to these people. `times` is by digest."""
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
