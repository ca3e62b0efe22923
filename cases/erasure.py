"""Forgetting a person in the database. Their cases lose all text and names, and still count.

SQLite overwrites a row that it deletes. But its log keeps the old page, and a row that it had moved
can leave a copy in a page's unused space. Only a vacuum removes those, so one follows within a day.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace
from sqlalchemy import (
    Connection,
    Executable,
    Select,
    SelectBase,
    delete,
    func,
    or_,
    select,
    union,
    update,
)

from upstander.cases import tables
from upstander.cases.columns import DAY_MS, from_ms, loose_name, now_ms
from upstander.cases.database import Database
from upstander.cases.detectors import Detector, DetectorName
from upstander.cases.incidents import erase_from_incidents, erasure_times
from upstander.cases.lanes import waiting_audits
from upstander.cases.save import save, without_content
from upstander.cases.statements import among, chunks, delete_by, insert_rows, upsert_rows
from upstander.cases.stored import StoredCase, load_by, plain_id
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.digests import digest
from upstander.schemas.messages import Erasure, names_any, people_in

_NEXT_TO_ERASE = select(tables.cases_to_erase).limit(400)
_PAUSE_SECONDS = 0.01  # for any writer that waits
SMALL_FILE_BYTES = 100_000_000  # rewritten in about a second
_IDLE_MS = 600_000
_DEADLINE = tables.store.c.rewrite_by


@dataclass(frozen=True)
class Holdings:
    """How many cases are by a person and to them, and which other names are much like theirs."""

    by_them: int
    to_them: int
    similar_names: list[str]


def holdings(database: Database, person: str) -> Holdings:
    """Audits that wait are not counted, so that this can't find one."""
    listings, people = tables.listings, tables.people
    theirs = select(people.c.number).where(people.c.name == digest(person))
    counted = _without(theirs, waiting_audits()).with_only_columns(people.c.role, func.count())
    named = listings.c.words.contains(loose_name(person), autoescape=True)
    alike = _without(select(listings.c.number).where(named), theirs.distinct())
    with database.reading() as connection:
        counts = dict(connection.execute(counted.group_by(people.c.role)).all())
        others = load_by(connection, tables.cases.c.number, connection.scalars(alike.limit(1_000)))
    names = {name for case in others if case.decision for name in people_in(case.decision)}
    similar = sorted(name for name in names if loose_name(name) == loose_name(person))
    return Holdings(counts.get("author", 0), counts.get("target", 0), similar)


def count_covered(database: Database, erasure: Erasure) -> int:
    """How many cases this would erase that no earlier erasure has."""
    times, audits = {erasure.digest: erasure.at}, set(map(plain_id, erasure.audits or ()))
    with database.reading() as connection:
        numbers = connection.scalars(_candidates(connection, times, audits)).all()
        found = (load_by(connection, tables.cases.c.number, batch) for batch in chunks(numbers))
        return sum(_is_covered(case, times, audits) for case in chain.from_iterable(found))


def add_erasures(connection: Connection, erasures: Sequence[Erasure]) -> None:
    """Record these, and erase what they cover. If that is much, this is the first step."""
    if not erasures:
        return
    names = tables.erasures.c.name.in_([erasure.digest for erasure in erasures])
    known = {row.name: row.at for row in connection.execute(select(tables.erasures).where(names))}
    in_order = sorted((erasure.at, erasure.digest) for erasure in erasures)
    times = {name: at for at, name in in_order if at > known.get(name, 0)}
    rows = [{"name": name, "at": at, "pending": True} for name, at in times.items()]
    upsert_rows(connection, tables.erasures, rows)
    audits = {plain_id(name) for erasure in erasures for name in erasure.audits or ()}
    insert_rows(connection, tables.erased_audits, [{"id": name} for name in audits])

    in_incidents = times and erase_from_incidents(connection, times)
    # A case that has expired can leave a copy too, so it is enough that there are any.
    held = (select(table).exists() for table in (tables.cases, tables.flooding_log))
    if in_incidents or ((times or audits) and connection.scalar(select(or_(*held)))):
        request_vacuum(connection)
    numbers = connection.scalars(_candidates(connection, times, audits))
    insert_rows(connection, tables.cases_to_erase, ({"number": number} for number in numbers))
    _erase_batch(connection)


def continue_erasing(database: Database) -> bool:
    """Take one short step, if an erasure is unfinished, and say whether one was."""
    if database.scalar(_NEXT_TO_ERASE) is None:
        return False
    with database.writing() as connection:
        _erase_batch(connection)
    return True


def finish_erasing(database: Database) -> None:
    """Erase the rest of the cases, and then the incident state."""
    while continue_erasing(database):
        time.sleep(_PAUSE_SECONDS)
    erasures, links = tables.erasures, tables.flag_subjects
    pending = select(erasures.c.name, erasures.c.at).where(erasures.c.pending)
    if not (times := dict(database.rows(pending))):
        return
    erased = sum(Detector(database, name).erase(times) for name in get_args(DetectorName))
    with database.writing() as connection:
        has_state = select(tables.flag_log).filter_by(subject=links.c.subject).exists()
        connection.execute(delete(links).where(~has_state))
        for name, at in times.items():
            connection.execute(update(erasures).filter_by(name=name, at=at).values(pending=False))
        if erased:
            request_vacuum(connection)


def without_forgotten(connection: Connection, cases: Sequence[StoredCase]) -> list[StoredCase]:
    """The same cases, with the text and names gone from those that an erasure covers."""
    people = (name for case in cases if case.decision for name in people_in(case.decision))
    times, column = erasure_times(connection, people), tables.erased_audits.c.id
    nameless = [case.id for case in cases if case.audit and not case.source]
    erased = select(column).where(among(connection, column, nameless))
    audits = set(connection.scalars(erased) if nameless else ())
    if not (times or audits):
        return list(cases)
    return [
        replace(without_content(case), forgotten=True) if _is_covered(case, times, audits) else case
        for case in cases
    ]


def is_erased(decision: Flag | Audit, times: Mapping[str, float]) -> bool:
    written = min(decision.decided_at, decision.created_at or decision.decided_at)
    return names_any(people_in(decision), written.timestamp(), times)


def request_vacuum(connection: Connection) -> None:
    first = update(tables.store).where(_DEADLINE.is_(None))
    connection.execute(first.values(rewrite_by=now_ms() + DAY_MS))


def awaits_vacuum(database: Database) -> bool:
    return database.scalar(select(_DEADLINE)) is not None


def vacuum_if_due(database: Database) -> None:
    """Rewrite an SQLite file. Nobody can write meanwhile, so a large one waits for a quiet time."""
    latest = select(func.sum(tables.erasures.c.at))  # each new erasure changes it
    with database.reading() as connection:
        deadline, erasures = connection.scalar(select(_DEADLINE)), connection.scalar(latest)
        pending = select(tables.erasures).filter_by(pending=True).exists()
        unfinished = select(select(tables.cases_to_erase).exists() | pending)
        if deadline is None or connection.scalar(unfinished):
            return
        if database.is_sqlite and not database.is_temporary:
            is_large = Path(database.place).stat().st_size > SMALL_FILE_BYTES
            put_off = is_large and now_ms() < deadline and _is_anyone_working(connection)
            if not put_off:
                connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").one()  # stops no writer
            log_is_in_use = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            if put_off or log_is_in_use:
                return
    with database.writing() as connection:
        if erasures == connection.scalar(latest):
            connection.execute(update(tables.store).values(rewrite_by=None))


def _without(numbers: Select[Any], others: SelectBase) -> Select[Any]:
    """A join, since PostgreSQL takes quadratic time over a large NOT IN."""
    number, excluded = numbers.selected_columns.number, others.subquery().c.number
    return numbers.outerjoin(excluded.table, number == excluded).where(excluded.is_(None))


def _is_covered(case: StoredCase, times: Mapping[str, float], audits: set[str]) -> bool:
    return bool(
        case.decision and (case.id in audits or (times and is_erased(case.decision, times)))
    )


def _erase_batch(connection: Connection) -> None:
    numbers = connection.scalars(_NEXT_TO_ERASE).all()
    found = load_by(connection, tables.cases.c.number, numbers)
    save(connection, zip(found, without_forgotten(connection, found), strict=True))
    delete_by(connection, tables.cases_to_erase.c.number, numbers)


def _candidates(connection: Connection, names: Iterable[str], audits: set[str]) -> Executable:
    people, cases = tables.people.c, tables.cases.c
    return union(
        select(people.number).where(among(connection, people.name, names)),
        select(cases.number).where(among(connection, cases.id, audits)),
    )


def _is_anyone_working(connection: Connection) -> bool:
    now, sessions = now_ms(), tables.sessions
    holding = select(tables.claims).where(tables.claims.c.until > now)
    browsing = select(sessions).where(sessions.c.seen_at > from_ms(now - _IDLE_MS))
    return bool(connection.scalar(select(holding.exists() | browsing.exists())))
