"""Each day's sums, from which `measuring` estimates the error rates of any period.

They hold no text and no person, and nothing leaves them when a case is deleted or forgotten, so a
past period's rates never change but by a verdict. Days are UTC, by the time of the decision, and
a period runs from `since` up to, but not including, `until`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, func, select

from upstander.cases import tables
from upstander.cases.columns import DAY_MS, from_ms, label
from upstander.cases.database import Database
from upstander.cases.statements import upsert_rows
from upstander.measuring.bands import BandSums
from upstander.measuring.groups import NO_GROUP, Grouping
from upstander.measuring.joining import UNMATCHED, BandKey, LedgerEntry, band_sums_of
from upstander.measuring.thresholds import ALL

_FIRST_DAY = date(1970, 1, 1)
_sums = tables.totals.c
_BAND_KEY = _sums.model, _sums.class_name, _sums.band


def totals(
    database: Database, since: date, until: date, *, language: str | None = None
) -> dict[BandKey, BandSums]:
    """What `measuring.summary.summarise` takes."""
    found = _summed(database, since, until, _BAND_KEY, *_of_language(language))
    return {BandKey(*key): sums for key, sums in found}


def daily_totals(
    database: Database,
    since: date,
    until: date,
    *,
    class_: str | None = None,
    language: str | None = None,
) -> dict[date, dict[BandKey, BandSums]]:
    """With `class_`, only as much as `summarise` needs for that class and for `ALL`."""
    wanted = _of_language(language)
    if class_ is not None:
        wanted.append(_sums.class_name.in_([ALL, UNMATCHED, label(class_)]))
    days: dict[int, dict[BandKey, BandSums]] = defaultdict(dict)
    for (day, *key), sums in _summed(database, since, until, (_sums.day, *_BAND_KEY), *wanted):
        days[day][BandKey(*key)] = sums
    return {_FIRST_DAY + timedelta(day): days[day] for day in sorted(days)}


def totals_by(
    database: Database, by: Grouping, since: date, until: date
) -> dict[str, dict[int, BandSums]]:
    """Each language's or community's bands of `ALL`, over all models: what `estimate` takes."""
    wanted = _sums.grouping == by, _sums.class_name == ALL
    groups: dict[str, dict[int, BandSums]] = defaultdict(dict)
    for (name, band), sums in _summed(database, since, until, (_sums.name, _sums.band), *wanted):
        groups[name][band] = sums
    return dict(groups)


def complete_since(database: Database) -> datetime | None:
    """From when the sums hold every decision, or None if they hold none."""
    everything = _sums.grouping == "", _sums.class_name == ALL, _sums.name == ""
    with database.reading() as connection:
        first_day = connection.scalar(select(func.min(_sums.day)).where(*everything))
        gap_until = connection.scalar(select(tables.store.c.gap_until))
    return None if first_day is None else from_ms(max(first_day * DAY_MS, gap_until or 0))


def update_totals(
    connection: Connection, changes: Iterable[tuple[LedgerEntry | None, LedgerEntry]]
) -> None:
    """Subtract what each entry was, and add what it is."""
    changed = [(old, new) for old, new in changes if old != new]
    steps: dict[tuple[Any, ...], list[BandSums]] = defaultdict(list)
    for row, sums in _terms([new for _, new in changed]):
        steps[row].append(sums)
    for row, sums in _terms([old for old, _ in changed if old]):
        steps[row].append(sums.times(-1))
    names = _sums.keys()
    rows = [
        dict(zip(names, row + sums, strict=True))
        for row, parts in steps.items()
        if any(sums := BandSums.total(parts) if parts[1:] else parts[0])
    ]
    upsert_rows(connection, tables.totals, rows, add=True)


def _terms(entries: Iterable[LedgerEntry]) -> Iterator[tuple[tuple[Any, ...], BandSums]]:
    """What these add to each row. Communities can be many, so they have no sums for each class."""
    by_language = defaultdict(list)
    by_community: Counter[tuple[Any, ...]] = Counter()
    for entry in entries:
        if record := entry.decision:
            day, verdict = record.time // DAY_MS, entry.verdict
            by_language[record.language, day].append(entry)
            kind = record.audit_chance, verdict and verdict.abusive
            by_community[record.community, day, record.model, record.bands[ALL], kind] += 1
    for (language, day), own in by_language.items():
        for (model, class_, band), sums in band_sums_of(own):
            for grouping, name in ("", ""), ("language", language or NO_GROUP):
                yield (grouping, label(class_), label(name), day, label(model), band), sums
    for (community, day, model, band, kind), count in by_community.items():
        row = "community", ALL, label(community or NO_GROUP), day, label(model), band
        yield row, BandSums.of(*kind).times(count)


def _of_language(language: str | None) -> list[ColumnElement[bool]]:
    return [
        _sums.grouping == ("" if language is None else "language"),
        _sums.name == label(language),
    ]


def _summed(
    database: Database,
    since: date,
    until: date,
    keys: tuple[ColumnElement[Any], ...],
    *conditions: ColumnElement[bool],
) -> list[tuple[tuple[Any, ...], BandSums]]:
    query = (
        select(*keys, *(cast(func.sum(_sums[name]), BigInteger) for name in BandSums._fields))
        .where(*conditions, _sums.posts > 0)
        .where(_sums.day >= (since - _FIRST_DAY).days, _sums.day < (until - _FIRST_DAY).days)
        .group_by(*keys)
    )
    with database.reading() as connection:
        rows = connection.execute(query).all()
    return [(row[: len(keys)], BandSums(*row[len(keys) :])) for row in rows]
