"""Forgetting a person in the database. Their cases lose all text and names, and still count."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, get_args

from msgspec.structs import replace
from sqlalchemy import (
    CompoundSelect,
    Connection,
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
from upstander.cases.database import Database
from upstander.cases.detectors import Detector, DetectorName
from upstander.cases.incident_rows import erase_from_incidents, erasure_times
from upstander.cases.lanes import waiting_audits
from upstander.cases.save import loose_name, save, without_content
from upstander.cases.statements import among, chunks, insert_rows, upsert_rows
from upstander.cases.stored import StoredCase, load_by, plain_id
from upstander.cases.vacuum import request_vacuum
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.digests import digest
from upstander.schemas.erasure import Erasure, names_any, people_in

_NEXT_TO_ERASE = select(tables.cases_to_erase).limit(400)
_PAUSE_SECONDS = 0.01  # for any writer that waits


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
        others = load_by(
            connection, tables.cases.c.number, connection.scalars(alike.limit(1_000)).all()
        )
    names = {name for one in others if one.decision for name in people_in(one.decision)}
    similar = sorted(name for name in names if loose_name(name) == loose_name(person))
    return Holdings(counts.get("author", 0), counts.get("target", 0), similar)


def count_covered(database: Database, erasure: Erasure) -> int:
    """How many cases this would erase that no earlier erasure has."""
    times, audits = {erasure.digest: erasure.at}, set(map(plain_id, erasure.audits or ()))
    with database.reading() as connection:
        numbers = connection.scalars(_candidates(connection, times, audits)).all()
        found = (load_by(connection, tables.cases.c.number, some) for some in chunks(numbers))
        return sum(_is_covered(one, times, audits) for one in chain.from_iterable(found))


def add_erasures(connection: Connection, erasures: Sequence[Erasure]) -> None:
    """Record these, and erase what they cover. If that is much, this is the first step."""
    if not erasures:
        return
    names = tables.erasures.c.name.in_([one.digest for one in erasures])
    known = {row.name: row.at for row in connection.execute(select(tables.erasures).where(names))}
    in_order = sorted(erasures, key=lambda one: one.at)
    times = {one.digest: one.at for one in in_order if one.at > known.get(one.digest, 0)}
    rows = [{"name": name, "at": at, "pending": True} for name, at in times.items()]
    upsert_rows(connection, tables.erasures, rows)
    audits = {plain_id(name) for one in erasures for name in one.audits or ()}
    insert_rows(connection, tables.erased_audits, [{"id": name} for name in audits])

    in_incidents = times and erase_from_incidents(connection, times)
    # A case that has expired can leave a copy too, so it is enough that there are any.
    held = (select(table).exists() for table in (tables.cases, tables.flooding_log))
    if in_incidents or ((times or audits) and connection.scalar(select(or_(*held)))):
        request_vacuum(connection)
    numbers = connection.scalars(_candidates(connection, times, audits))
    insert_rows(connection, tables.cases_to_erase, ({"number": one} for one in numbers))
    _erase_some(connection)


def continue_erasing(database: Database) -> bool:
    """Take one short step, if an erasure is unfinished, and say whether one was."""
    with database.reading() as connection:
        if connection.scalar(_NEXT_TO_ERASE) is None:
            return False
    with database.writing() as connection:
        _erase_some(connection)
    return True


def finish_erasing(database: Database) -> None:
    """Erase the rest of the cases, and then the incident state."""
    while continue_erasing(database):
        time.sleep(_PAUSE_SECONDS)
    erasures, links = tables.erasures, tables.flag_subjects
    with database.reading() as connection:
        pending = select(erasures.c.name, erasures.c.at).where(erasures.c.pending)
        if not (times := dict(connection.execute(pending).all())):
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
    people = (name for one in cases if one.decision for name in people_in(one.decision))
    times, column = erasure_times(connection, people), tables.erased_audits.c.id
    nameless = (one.id for one in cases if one.audit and not one.source)
    audits = {
        name
        for some in chunks(nameless)
        for name in connection.scalars(select(column).where(column.in_(some)))
    }
    return [
        replace(without_content(one), forgotten=True) if _is_covered(one, times, audits) else one
        for one in cases
    ]


def is_erased(decision: Flag | Audit, times: Mapping[str, float]) -> bool:
    written = min(decision.decided_at, decision.created_at or decision.decided_at)
    return names_any(people_in(decision), written.timestamp(), times)


def _without(numbers: Select[Any], others: SelectBase) -> Select[Any]:
    """A join, since PostgreSQL takes quadratic time over a large NOT IN."""
    own, other = numbers.selected_columns.number, others.subquery().c.number
    return numbers.outerjoin(other.table, own == other).where(other.is_(None))


def _is_covered(case: StoredCase, times: Mapping[str, float], audits: set[str]) -> bool:
    return bool(
        case.decision and (case.id in audits or (times and is_erased(case.decision, times)))
    )


def _erase_some(connection: Connection) -> None:
    numbers = connection.scalars(_NEXT_TO_ERASE).all()
    found = load_by(connection, tables.cases.c.number, numbers)
    save(connection, zip(found, without_forgotten(connection, found), strict=True))
    done = among(connection, tables.cases_to_erase.c.number, numbers)
    connection.execute(delete(tables.cases_to_erase).where(done))


def _candidates(
    connection: Connection, names: Iterable[str], audits: set[str]
) -> CompoundSelect[Any]:
    people, cases = tables.people.c, tables.cases.c
    return union(
        select(people.number).where(among(connection, people.name, names)),
        select(cases.number).where(among(connection, cases.id, audits)),
    )
