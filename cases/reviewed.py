"""The cases that have verdicts, for exports, previews and comparing two models."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from itertools import islice

from sqlalchemy import ColumnElement, func, select, tuple_

from upstander.cases.columns import from_ms, to_ms
from upstander.cases.database import Database
from upstander.cases.model import Case
from upstander.cases.stored import RECORD, VERDICT, StoredCase, models_key, shown_by_number
from upstander.cases.tables import cases, verdicts
from upstander.measuring.joining import LedgerEntry
from upstander.measuring.sample_weights import ReviewedAudit, reviewed_audits

MAX_AUDITS_COMPARED = 5_000
MAX_RECENT = 2_000
_PAGE_SIZE = 500


def recently_reviewed(database: Database, limit: int, *, by: str | None = None) -> list[Case]:
    """The latest verdict first. With `by`, one reviewer's, among everyone's latest `MAX_RECENT`."""
    latest = select(cases.c.number, cases.c.verdict).where(
        cases.c.reviewed_at.is_not(None), cases.c.message.is_not(None)
    )
    latest = latest.order_by(cases.c.reviewed_at.desc(), cases.c.number.desc())
    with database.reading() as connection:
        rows = connection.execute(latest.limit(limit if by is None else MAX_RECENT)).all()
        own = (n for n, given in rows if by in (None, VERDICT.validate_json(given).reviewer))
        return shown_by_number(connection, list(islice(own, limit)))


def all_reviewed(database: Database, *conditions: ColumnElement[bool]) -> Iterator[StoredCase]:
    """The latest verdict first, a page at a time, so that no transaction is long."""
    keys = cases.c.reviewed_at, cases.c.number
    query = select(cases).where(cases.c.reviewed_at.is_not(None), *conditions).limit(_PAGE_SIZE)
    page = query = query.order_by(*(key.desc() for key in keys))
    while True:
        with database.reading() as connection:
            rows = connection.execute(page).all()
        if not rows:
            return
        yield from map(StoredCase.from_row, rows)
        page = query.where(tuple_(*keys) < (rows[-1].reviewed_at, rows[-1].number))


def reviewed_period(database: Database) -> tuple[date, date]:
    """From the day of the first decision that has a verdict, to the end of time."""
    with database.reading() as connection:
        first = connection.scalar(
            select(func.min(cases.c.time)).where(cases.c.reviewed_at.is_not(None))
        )
    return from_ms(first or 0).date(), date.max


def count_missing(database: Database) -> int:
    """How many decisions have a verdict by id, but had left Kafka before they were indexed."""
    stored = select(cases.c.id).where(cases.c.id == verdicts.c.names).exists()
    query = select(func.count(verdicts.c.names.distinct())).where(
        verdicts.c.kind == "case", ~stored
    )
    with database.reading() as connection:
        return connection.scalar(query) or 0


def latest_shadow(database: Database, since: date, until: date) -> tuple[str, str] | None:
    """The live model and its shadow, if the period's last audit had one."""
    query = select(cases.c.record).where(*_audits_in(since, until)).order_by(cases.c.time.desc())
    with database.reading() as connection:
        record = connection.scalar(query.limit(1))
    models = [one.model for one in RECORD.decode(record).predictions] if record else []
    return (models[0], models[1]) if len(models) > 1 else None


def audits_scored_by(
    database: Database, live: str, shadow: str, since: date, until: date
) -> list[ReviewedAudit]:
    """What `measuring.shadow.compare` takes, from the latest `MAX_AUDITS_COMPARED` audits."""
    query = (
        select(cases.c.record, cases.c.verdict)
        .where(*_audits_in(since, until), cases.c.models == models_key([live, shadow]))
        .order_by(cases.c.time.desc())
    )
    with database.reading() as connection:
        rows = connection.execute(query.limit(MAX_AUDITS_COMPARED)).all()
    return reviewed_audits(
        [
            LedgerEntry(
                RECORD.decode(record), VERDICT.validate_json(given).record if given else None
            )
            for record, given in rows
        ]
    )


def _audits_in(since: date, until: date) -> tuple[ColumnElement[bool], ...]:
    start, end = (to_ms(datetime.combine(day, time(), UTC)) for day in (since, until))
    return cases.c.models.is_not(None), cases.c.time >= start, cases.c.time < end
