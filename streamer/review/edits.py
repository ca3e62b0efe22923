"""Checking verdicts that name a post against the post topics.

An edit that is neither flagged nor audited leaves no decision, so the ledger gives a verdict on it
to the text before it. Only the post topics show which text the moderator saw.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kafka import KafkaConsumer

from upstander.measuring.incidents.records import digest
from upstander.measuring.joining import VerdictRecord
from upstander.measuring.settling import Refusal, Version, settle
from upstander.schemas.decision import StreamDecision
from upstander.schemas.settings import Settings
from upstander.streamer.cases.topic_reading import read_posts


def means_that_text(
    consumer: KafkaConsumer,
    settings: Settings,
    reviewed: Sequence[tuple[StreamDecision, VerdictRecord]],
    since: float,
) -> Iterator[bool | None]:
    """For each pair, whether the verdict means the decision's text; None if its post is gone."""
    if not reviewed:
        return
    post_ids = {decision.post_id for decision, _ in reviewed}
    topics = [*settings.all_post_topics, *{one.source for one, _ in reviewed if one.source}]
    versions = defaultdict(list)
    for record, post_id, post in read_posts(consumer, settings, topics, since):
        if post_id in post_ids:
            versions[post_id].append(Version(record.timestamp, digest(post.text), record.topic))
    for decision, verdict in reviewed:
        meant = settle(verdict, versions[decision.post_id])
        if isinstance(meant, Version):
            yield meant.id == digest(decision.text or "")
        else:
            yield None if meant is Refusal.NO_DECISION else False
