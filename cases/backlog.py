"""How much waits, and for how long. An audit counts as an audit, whether or not it was flagged."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import BigInteger, Connection, cast, func, select

from upstander.cases.columns import from_ms, label
from upstander.cases.database import Database
from upstander.cases.lanes import AUDITS, OTHER_FLAGS, URGENT_FLAGS, Lane
from upstander.cases.model import Filter
from upstander.cases.tables import waiting, waiting_counts
from upstander.schemas.policy import community_key

MAX_CHOICES = 200
_counts = waiting_counts.c


@dataclass(frozen=True)
class Waiting:
    count: int
    oldest: datetime | None


@dataclass(frozen=True)
class Backlog:
    """Each case that waits is in exactly one of these."""

    urgent: Waiting  # calls for help, and threats
    flags: Waiting
    audits: Waiting
    passed: Waiting

    @property
    def count(self) -> int:
        return self.urgent.count + self.flags.count + self.audits.count + self.passed.count


@dataclass(frozen=True)
class FilterChoices:
    """Each name with the number of flags that wait, the commonest first."""

    classes: dict[str, int]
    languages: dict[str, int]
    communities: dict[str, int]


def backlog(database: Database) -> Backlog:
    with database.reading() as connection:
        counts = lane_counts(connection, Filter())

        def waiting_in(lanes: Iterable[Lane]) -> Waiting:
            oldest, used = select(func.min(waiting.c.time)), [one for one in lanes if counts[one]]
            times = [connection.scalar(oldest.where(waiting.c.lane == int(one))) for one in used]
            first = min((from_ms(one) for one in times if one is not None), default=None)
            return Waiting(sum(counts[one] for one in used), first)

        return Backlog(*map(waiting_in, (URGENT_FLAGS, OTHER_FLAGS, AUDITS, [Lane.PASSED])))


def filter_choices(database: Database) -> FilterChoices:
    total = cast(func.sum(_counts["count"]), BigInteger)
    query = select(_counts.name, total).where(_counts["count"] > 0).group_by(_counts.name)
    query = query.order_by(total.desc(), _counts.name).limit(MAX_CHOICES)
    with database.reading() as connection:
        return FilterChoices(
            *(
                dict(connection.execute(query.where(_counts.facet == facet)).all())
                for facet in ("class", "language", "community")
            )
        )


def lane_counts(connection: Connection, only: Filter) -> dict[Lane, int]:
    """The most that each lane can hold for this filter."""

    def counted(facet: str, name: str) -> dict[Lane, int]:
        query = select(_counts.lane, _counts["count"]).filter_by(facet=facet, name=label(name))
        found = dict(connection.execute(query).all())
        return {lane: found.get(lane, 0) for lane in Lane}

    counts, community = counted("", ""), community_key(only.community or "")
    for facet, name in (
        ("class", only.class_),
        ("language", only.language),
        ("community", community),
    ):
        if name:
            own = counted(facet, name)
            counts |= {one: min(counts[one], own[one]) for one in (*URGENT_FLAGS, *OTHER_FLAGS)}
    return counts
