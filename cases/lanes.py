"""Where a case waits: its lane, and its rank in that lane. The lowest rank is served first."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from enum import IntEnum
from operator import itemgetter
from typing import Any

from sqlalchemy import CompoundSelect, Connection, and_, delete, select, union_all

from upstander.cases.columns import label
from upstander.cases.statements import Values, among, insert_rows, upsert_rows
from upstander.cases.stored import StoredCase
from upstander.cases.tables import (
    IS_AUDIT,
    IS_FLAG,
    cases,
    incident_posts,
    incidents,
    people,
    waiting,
    waiting_counts,
)
from upstander.schemas.classes import calls_for_help, is_abuse, is_urgent
from upstander.schemas.decision import StreamDecision
from upstander.schemas.policy import BLOCKED_TERM

SEPARATOR = "\x1f"
_MAX_CLASSES_LENGTH = 400  # with two labels, it must fit in an entry of PostgreSQL's index
_LATER_THAN_ANY_TIME = 1e14


class Lane(IntEnum):
    """These numbers are stored."""

    HELP = 0
    THREAT = 1
    PASSED = 2
    INCIDENT = 3
    FLAG = 4
    AUDIT = 5
    URGENT_AUDIT = 6


URGENT_FLAGS = (Lane.HELP, Lane.THREAT)
OTHER_FLAGS = (Lane.INCIDENT, Lane.FLAG)
AUDITS = (Lane.AUDIT, Lane.URGENT_AUDIT)

# An incident's cases are the flags of its posts that are aimed at its subject.
POSTS_TO_CASES = incident_posts.join(cases, cases.c.post == incident_posts.c.post)
IN_INCIDENT = and_(
    incident_posts.c.incident == incidents.c.id,
    IS_FLAG,
    # Release 0.1.0 gave no source.
    (cases.c.source == incident_posts.c.source)
    | (cases.c.source == "")
    | (incident_posts.c.source == ""),
    select(people.c.number)
    .where(people.c.name == incidents.c.subject, people.c.role == incidents.c.role)
    .where(people.c.time == cases.c.time, people.c.number == cases.c.number)
    .correlate_except(people)
    .exists(),
)
INCIDENT_CASES = POSTS_TO_CASES.join(incidents, IN_INCIDENT)


def joined(names: Iterable[str]) -> str:
    """Names in one string, in which `joined([name])` finds a name only if it is one of them."""
    return SEPARATOR.join(["", *map(label, names), ""])


def waiting_audits() -> CompoundSelect[Any]:
    """Their numbers."""
    passed = waiting.c.lane == int(Lane.PASSED), cases.c.number == waiting.c.number
    return union_all(
        select(waiting.c.number).where(waiting.c.lane.in_([int(one) for one in AUDITS])),
        select(waiting.c.number).where(*passed, IS_AUDIT),
    )


def requeue(
    connection: Connection, changed: Sequence[StoredCase], added: Sequence[StoredCase] = ()
) -> None:
    """Put these cases where they now belong, which for some is out of the queue."""
    theirs = among(connection, waiting.c.number, (one.number for one in changed))
    removed = connection.execute(delete(waiting).where(theirs).returning(waiting))
    old = {row.number: row._asdict() for row in removed}
    waits = [one for one in (*changed, *added) if not one.verdict]
    ranks = _incident_ranks(connection, [one.number for one in waits])
    new = [
        _row(one, one.decision, ranks.get(one.number), old.get(one.number))
        for one in waits
        if one.decision
    ]
    insert_rows(connection, waiting, new)
    counts = _counts(new)
    counts.subtract(_counts(old.values()))
    steps = [
        {"facet": facet, "name": name, "lane": lane, "count": count}
        for (facet, name, lane), count in counts.items()
        if count
    ]
    upsert_rows(connection, waiting_counts, steps, add=True)


def _row(
    case: StoredCase, decision: StreamDecision, incident_rank: float | None, old: Values | None
) -> Values:
    lane, rank = _flag_lane(decision, incident_rank)
    urgent = lane in URGENT_FLAGS
    if case.passed_by:
        lane = Lane.PASSED
        rank = case.record.time - _LATER_THAN_ANY_TIME * (urgent and not case.audit)
    elif case.audit:
        lane = Lane.URGENT_AUDIT if urgent else Lane.AUDIT
        # A second draw would favour flagged audits, which arrive twice.
        rank = old["rank"] if old and old["lane"] in AUDITS else random.random()
    hidden = case.audit or case.passed_by  # from every filter
    return {
        "number": case.number,
        "lane": int(lane),
        "rank": rank,
        "time": case.record.time,
        "classes": "" if hidden else joined(decision.classes)[:_MAX_CLASSES_LENGTH],
        "language": "" if hidden else label(case.record.language),
        "community": "" if hidden else label(case.record.community),
    }


def _flag_lane(decision: StreamDecision, incident_rank: float | None) -> tuple[Lane, float]:
    classes = decision.classes
    if calls_for_help(classes):
        return Lane.HELP, -max(decision.scores.get(one, 0) for one in classes if not is_abuse(one))
    if any(map(is_urgent, classes)):
        return Lane.THREAT, -decision.score
    if incident_rank is not None:
        return Lane.INCIDENT, incident_rank - decision.score
    # To the two places that reviewers see, so that new rows share a few pages of each index.
    return Lane.FLAG, -round(decision.score, 2) - (BLOCKED_TERM in classes)


def _incident_ranks(connection: Connection, numbers: Sequence[int]) -> dict[int, float]:
    """The worst incidents come first, then the oldest, so that each one's posts stay together."""
    query = (
        select(cases.c.number, incidents.c.severity, incidents.c.opened_at)
        .select_from(INCIDENT_CASES)
        .where(among(connection, cases.c.number, numbers))
    )
    ranks = [
        (number, opened_at - severity * _LATER_THAN_ANY_TIME)
        for number, severity, opened_at in connection.execute(query)
        if severity is not None
    ]
    return dict(sorted(ranks, reverse=True))


def _counts(rows: Collection[Values]) -> Counter[tuple[str, str, int]]:
    """By facet, name and lane."""
    counts = Counter({("", "", lane): n for lane, n in Counter(r["lane"] for r in rows).items()})
    for facet, column in ("class", "classes"), ("language", "language"), ("community", "community"):
        for (value, lane), count in Counter(map(itemgetter(column, "lane"), rows)).items():
            for name in value.split(SEPARATOR) if facet == "class" else [value]:
                if name:
                    counts[facet, name, lane] += count
    return counts
