"""Who holds which case. A claim is a lease: it runs out unless its holder renews it."""

from sqlalchemy import Connection, delete, select, union

from upstander.cases.columns import now_ms
from upstander.cases.database import Database
from upstander.cases.model import HeldByAnother, NoSuchCase, Reviewer
from upstander.cases.statements import upsert_rows
from upstander.cases.stored import StoredCase, load, plain_id
from upstander.cases.tables import cases, claims, skips
from upstander.schemas.digests import digest
from upstander.schemas.settings import Settings


def holder(reviewer: Reviewer) -> str:
    return digest(f"{len(reviewer.session)} {reviewer.session}{reviewer.name}")


def hold(connection: Connection, settings: Settings, reviewer: Reviewer, *numbers: int) -> None:
    until = now_ms() + int(settings.claim_seconds * 1000)
    rows = [{"number": one, "holder": holder(reviewer), "until": until} for one in numbers]
    upsert_rows(connection, claims, rows)


def let_go(connection: Connection, reviewer: Reviewer, *numbers: int) -> None:
    """Of these cases or, if none is named, of all."""
    which = [claims.c.number.in_(numbers)] if numbers else []
    connection.execute(delete(claims).where(claims.c.holder == holder(reviewer), *which))


def visible_case(connection: Connection, reviewer: Reviewer, case_id: str) -> StoredCase:
    """To anyone whom the queue did not give it to, an audit that waits does not exist."""
    for case in load(connection, cases.c.id == plain_id(case_id)):
        held_by = select(claims.c.holder).where(claims.c.number == case.number)
        if case.decision and (not case.blind or connection.scalar(held_by) == holder(reviewer)):
            return case
    raise NoSuchCase


def require_free(connection: Connection, reviewer: Reviewer, case: StoredCase) -> None:
    others = claims.c.holder != holder(reviewer), claims.c.until > now_ms()
    if connection.scalar(select(claims.c.number).where(claims.c.number == case.number, *others)):
        raise HeldByAnother


def seen_audits(database: Database, reviewer: Reviewer) -> list[str]:
    """The text of the one that they hold, and of those that they skipped."""
    theirs = (select(one.c.number).filter_by(holder=holder(reviewer)) for one in (claims, skips))
    with database.reading() as connection:
        found = load(connection, cases.c.number.in_(union(*theirs)))
    return [one.decision.text or "" for one in found if one.blind and one.decision]
