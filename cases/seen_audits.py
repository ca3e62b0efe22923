"""The waiting audits that a reviewer has been shown, whose scores they must not learn."""

from sqlalchemy import select, union

from upstander.cases.claims import holder
from upstander.cases.database import Database
from upstander.cases.model import Reviewer
from upstander.cases.stored import load
from upstander.cases.tables import cases, claims, skips


def seen_audits(database: Database, reviewer: Reviewer) -> list[str]:
    """The text of the one that they hold, and of those that they skipped."""
    theirs = (select(one.c.number).filter_by(holder=holder(reviewer)) for one in (claims, skips))
    with database.reading() as connection:
        found = load(connection, cases.c.number.in_(union(*theirs)))
    return [one.decision.text or "" for one in found if one.blind and one.decision]
