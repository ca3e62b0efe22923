"""Forgetting a person in the database. Their cases lose all text and names, and still count."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from sqlalchemy import Connection, func, select, update

from upstander.measuring.incidents.records import digest
from upstander.schemas.decision import Audit, Flag
from upstander.streamer.cases import tables
from upstander.streamer.cases.database import Database
from upstander.streamer.cases.incident_indexing import erase_from_incidents, erasure_times
from upstander.streamer.cases.saving import loose_name, people_in, save, without_content
from upstander.streamer.cases.statements import chunks, insert_rows, upsert_rows
from upstander.streamer.cases.stored import StoredCase, load_by, plain_id
from upstander.streamer.incidents.forgetting import Erasure, names_any


@dataclass(frozen=True)
class Holdings:
    """How many cases are by a person and to them, and which other names are much like theirs."""

    by_them: int
    to_them: int
    similar_names: list[str]


def holdings(database: Database, person: str) -> Holdings:
    """Audits that wait are not counted, so that this can't find one."""
    listings, people = tables.listings, tables.people
    listed = select(listings).filter_by(time=people.c.time, number=people.c.number).exists()
    counted = select(people.c.role, func.count()).where(people.c.name == digest(person), listed)
    alike = select(listings.c.number).where(
        listings.c.words.contains(loose_name(person), autoescape=True),
        listings.c.number.not_in(select(people.c.number).where(people.c.name == digest(person))),
    )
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
        found = chain.from_iterable(_candidates(connection, times, audits))
        return len({one.id for one in found if _is_covered(one, times, audits)})


def add_erasures(connection: Connection, erasures: Sequence[Erasure]) -> None:
    """Record these, and erase what they cover among the cases and incidents that are stored."""
    if not erasures:
        return
    names = tables.erasures.c.name.in_([one.digest for one in erasures])
    known = {row.name: row.at for row in connection.execute(select(tables.erasures).where(names))}
    in_order = sorted(erasures, key=lambda one: one.at)
    times = {one.digest: one.at for one in in_order if one.at > known.get(one.digest, 0)}
    upsert_rows(connection, tables.erasures, [{"name": n, "at": at} for n, at in times.items()])
    audits = {plain_id(name) for one in erasures for name in one.audits or ()}
    insert_rows(connection, tables.erased_audits, [{"id": name} for name in audits])

    erased = erase_from_incidents(connection, times) if times else 0
    for found in _candidates(connection, times, audits):
        changes = list(zip(found, without_forgotten(connection, found), strict=True))
        erased += sum(old != new for old, new in changes)
        save(connection, changes)
    if erased:
        connection.execute(update(tables.store).values(needs_vacuum=True))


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


def wipe_erased(database: Database) -> None:
    """Rewrite an SQLite file after an erasure: its log, and gaps in its pages, keep old copies."""
    with database.reading() as connection:
        if not connection.scalar(select(tables.store.c.needs_vacuum)):
            return
        changes = connection.scalar(select(func.sum(tables.erasures.c.at)))
        if database.is_sqlite and not database.is_temporary:
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                return  # a reader would not let go; the next upkeep tries again
    with database.writing() as connection:
        if changes == connection.scalar(select(func.sum(tables.erasures.c.at))):
            connection.execute(update(tables.store).values(needs_vacuum=False))


def _is_covered(case: StoredCase, times: Mapping[str, float], audits: set[str]) -> bool:
    return bool(
        case.decision and (case.id in audits or (times and is_erased(case.decision, times)))
    )


def _candidates(
    connection: Connection, times: Mapping[str, float], audits: set[str]
) -> Iterator[list[StoredCase]]:
    people, cases = tables.people.c, tables.cases.c
    theirs = select(people.number).where(people.name.in_(times)).distinct()
    for numbers in chunks(connection.scalars(theirs).all()):
        yield load_by(connection, cases.number, numbers)
    yield load_by(connection, cases.id, audits)
