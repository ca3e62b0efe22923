"""Typed values, from JSON, Parquet or Excel, as the cells that a CSV file would have had."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from upstander.trainer.reading.table import Row, Table


def of_records(records: Callable[[], Iterator[tuple[int, Mapping[str, Any]]]]) -> Table:
    """Nested keys become `record.body`, but a post's `features` keep their own names."""
    columns = list({name: None for _, record in records() for name in _flat(record)})

    def rows() -> Iterator[Row]:
        for line, record in records():
            flat = _flat(record)
            yield line, [as_cell(flat.get(column)) for column in columns]

    return Table(columns, rows)


def as_cell(value: object) -> str:
    match value:
        case str():
            return value.strip()
        case None:
            return ""
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return json.dumps(value, default=str)
        case bytes():
            return value.decode(errors="replace").strip()
    return str(value)


def _flat(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if not isinstance(value, dict):
            flat[prefix + name] = value
        elif prefix + name == "features":
            flat = _flat(value) | flat
        else:
            flat |= _flat(value, f"{prefix}{name}.")
    return flat
