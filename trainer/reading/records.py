"""Nested records, from JSON or Parquet, as a table. A nested key is the column `record.body`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, TypeAlias

from upstander.schemas.errors import UpstanderError
from upstander.schemas.paths import check_path
from upstander.scoring.feeds.paths import finder
from upstander.trainer.reading.table import ROWS_AT_ONCE, Rows, Table, in_runs

Record: TypeAlias = dict[str, Any]

FEATURES = "features"
_JSON_TYPES = (str, int, float, list, dict)
_MORE_THAN_KEYS = re.compile(r"\[.*\]|\|\||\w\(|\.\d+(\.|$)")


def of_records(records: Callable[[], Iterable[tuple[int, Record]]], named: Iterable[str]) -> Table:
    """From each record, after its place."""
    return of_runs(lambda size: in_runs(records(), size, column_of), named)


def of_runs(runs: Callable[[int], Iterator[Rows]], named: Iterable[str]) -> Table:
    """Where a name that the user gave is a feed's path, such as `to[0].id`, it becomes a column."""
    paths = {name: finder(name) for name in named if is_path(name)}

    def at_paths(record: Record) -> Record:
        found = {name: find(record) for name, find in paths.items()}
        return {name: value for name, value in found.items() if isinstance(value, _JSON_TYPES)}

    def read_column(records: Sequence[Record], column: str) -> list[Any]:
        if column in paths:
            records = [at_paths(record) | record for record in records]
        return column_of(records, column)

    columns: dict[str, None] = {}
    objects: set[str] = set()
    others: set[str] = set()
    for run in runs(ROWS_AT_ONCE):
        flat = run.items
        if paths or dict in set(map(type, chain.from_iterable(map(dict.values, flat)))):
            flat = [at_paths(one) | flattened(one) if paths else flattened(one) for one in flat]
        own = dict.fromkeys(chain.from_iterable(flat))
        columns |= own
        if not others.issuperset(own):
            for column, value in chain.from_iterable(map(dict.items, flat)):
                if isinstance(value, dict):
                    objects.add(column)
                elif value is not None and value != "":
                    others.add(column)
    if not columns:
        raise UpstanderError("The file holds no records; export it again.")

    def rows(size: int) -> Iterator[Rows]:
        return (replace(run, read_column=read_column) for run in runs(size))

    return Table(list(columns), rows, objects=frozenset(objects - others), typed=True)


def column_of(records: Sequence[Record], column: str) -> list[Any]:
    """What `flattened` gives for one key, without visiting the rest of each record.

    >>> column_of([{"to": {"id": 7}}, {"to.id": 8}, {"to": 9}], "to.id")
    [7, 8, None]
    """
    values = [record.get(column) for record in records]
    for dot in re.finditer(r"\.", column):
        holders = [record.get(column[: dot.start()]) for record in records]
        if dict in map(type, holders):
            inner = [holder if type(holder) is dict else {} for holder in holders]
            pairs = zip(values, column_of(inner, column[dot.end() :]), strict=True)
            values = [value if nested is None else nested for value, nested in pairs]
    return values


def flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flattened({"to": {"id": 7}})
    {'to': {'id': 7}, 'to.id': 7}
    """
    flat = {prefix + name: value for name, value in record.items()} if prefix else dict(record)
    for name, value in record.items():
        if isinstance(value, dict) and prefix != f"{FEATURES}.":
            flat.update(flattened(value, f"{prefix}{name}."))
    return flat


def is_path(name: str) -> bool:
    """Whether it is more than keys between dots."""
    try:
        return bool(_MORE_THAN_KEYS.search(check_path(name)))
    except ValueError:
        return False
