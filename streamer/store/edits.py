"""Checking verdicts that name a post against the post topics.

An edit that is neither flagged nor audited leaves no decision, so a verdict on it goes to the text
before it. Only the post topics show which text the moderator saw. They expire long before a
reviewed case does, so a console checks new verdicts as it runs, and each answer is kept.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select

from upstander.cases.columns import to_ms
from upstander.cases.database import Database
from upstander.cases.reviewed import all_reviewed
from upstander.cases.statements import chunks, insert_rows
from upstander.cases.tables import cases, edit_checks, verdicts
from upstander.measuring.verdicts import Refusal, VerdictRecord, Version, match_verdict
from upstander.schemas.digests import digest
from upstander.streamer import cluster
from upstander.streamer.store.topic_reading import read_posts

_SLACK_MS = 60_000  # for workers' clocks


class _Unchecked(NamedTuple):
    number: int
    post_id: str
    text: str  # its digest
    source: str | None
    written: int
    verdict: VerdictRecord


def check_edits(database: Database, since_ms: int = 0) -> None:
    """Look for an answer for each verdict since then that names a post and has none."""
    answered = select(edit_checks).filter_by(number=cases.c.number, verdict_time=verdicts.c.time)
    unanswered = select(verdicts).filter_by(names=cases.c.post, kind="post")
    unanswered = unanswered.where(~answered.correlate(cases, verdicts).exists())
    unchecked = [
        _Unchecked(
            case.number,
            post.post_id,
            digest(post.text),
            post.source,
            min(case.record.time, to_ms(post.created_at or post.decided_at)),
            verdict.record,
        )
        for case in all_reviewed(database, cases.c.reviewed_at >= since_ms, unanswered.exists())
        if (post := case.decision) and post.text is not None
        if (verdict := case.verdict) and not verdict.by_id
    ]
    for some in chunks(list(_looked_up(database, unchecked))):
        numbers = select(cases.c.number).where(cases.c.number.in_(one.number for one, _ in some))
        with database.writing() as connection:
            kept = set(connection.scalars(numbers))
            rows = [
                {"number": one.number, "verdict_time": one.verdict.time, "meant": meant}
                for one, meant in some
                if one.number in kept
            ]
            insert_rows(connection, edit_checks, rows)


def _looked_up(database: Database, asked: list[_Unchecked]) -> Iterator[tuple[_Unchecked, bool]]:
    if not asked:
        return
    settings, post_ids = database.settings, {one.post_id for one in asked}
    topics = [*settings.all_post_topics, *{one.source for one in asked if one.source}]
    since = min(one.written for one in asked) - _SLACK_MS
    versions = defaultdict(list)
    with cluster.reader(settings) as consumer:
        for record, post_id, post in read_posts(consumer, settings, topics, since):
            if post_id in post_ids:
                versions[post_id].append(Version(record.timestamp, digest(post.text), record.topic))
    for one in asked:
        meant = match_verdict(one.verdict, versions[one.post_id])
        if meant is not Refusal.NO_DECISION:
            yield one, isinstance(meant, Version) and meant.id == one.text
