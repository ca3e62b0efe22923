"""Nested records, from JSON or Parquet, as a table. A nested key is the column `record.body`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from upstander.schemas.errors import UpstanderError
from upstander.schemas.paths import check_path
from upstander.scoring.feeds.paths import finder
from upstander.trainer.reading.table import Row, Table

FEATURES = "features"
_JSON_TYPES = (str, int, float, list, dict)
_MORE_THAN_KEYS = re.compile(r"\[.*\]|\|\||\w\(|\.\d+(\.|$)")


def of_records(records: Callable[[], Iterator[Row]], named: Iterable[str]) -> Table:
    """Where a name that the user gave is a feed's path, such as `to[0].id`, it becomes a column."""
    paths = {name: finder(name) for name in named if is_path(name)}

    def rows() -> Iterator[Row]:
        for row in records():
            found = {name: find(row.values) for name, find in paths.items()}
            extra = {n: v for n, v in found.items() if isinstance(v, _JSON_TYPES)}
            yield Row(row.place, extra | flattened(row.values), row.fault, row.remark)

    columns: dict[str, object] = {}
    objects, others = set(), set()
    for row in rows():
        columns.update(row.values)
        for column, value in row.values.items():
            if isinstance(value, dict):
                objects.add(column)
            elif value is not None and value != "":
                others.add(column)
    if not columns:
        raise UpstanderError("The file holds no records; export it again.")
    return Table(list(columns), rows, objects=frozenset(objects - others), typed=True)


def flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flattened({"to": {"id": 7}})
    {'to': {'id': 7}, 'to.id': 7}
    """
    flat = {prefix + name: value for name, value in record.items()}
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
