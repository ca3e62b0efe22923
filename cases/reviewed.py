"""The cases that have verdicts, for exports and previews."""

from collections.abc import Iterator
from datetime import date
from itertools import islice

from sqlalchemy import ColumnElement, func, select, tuple_

from upstander.cases.columns import from_ms
from upstander.cases.database import Database
from upstander.cases.model import Case
from upstander.cases.stored import StoredCase, read_verdict, shown_by_number
from upstander.cases.tables import cases, edit_checks, verdicts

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
        own = (n for n, given in rows if by in (None, read_verdict(given).reviewer))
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


def edit_answers(database: Database) -> dict[tuple[int, int], bool]:
    """Whether a verdict means its case's text, by the case's number and the verdict's time.

    There is no answer where the post had left its topic before it was first checked.
    """
    with database.reading() as connection:
        return {(row[0], row[1]): row[2] for row in connection.execute(select(edit_checks))}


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
