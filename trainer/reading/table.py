"""What every format is read as: named columns, and rows that can be streamed again."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

SAMPLE_ROWS = 200


class Row(NamedTuple):
    place: int  # its line in the file, or its number among the records
    values: Mapping[str, object]
    fault: str = ""  # why it can't be used
    remark: str = ""  # what the user should check in it, as an event for `Tally`


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    notes: tuple[str, ...] = ()
    place_is: str = "line"
    objects: frozenset[str] = frozenset()  # the columns that only hold further columns
    typed: bool = False  # whether a string is known not to be a number
    messages: bool = False  # whether each row is a post in the form that a worker takes
    decimal_comma_likely: bool = False

    def sample(self) -> dict[str, list[str]]:
        """Each column's first values as cells, leaving out blanks and objects."""
        sample: dict[str, list[str]] = {column: [] for column in self.columns}
        for row in islice(self.rows(), SAMPLE_ROWS):
            for column, value in row.values.items():
                if not isinstance(value, dict) and (cell := as_cell(value)):
                    sample[column].append(cell)
        return sample


def as_cell(value: object) -> str:
    """A value from JSON, Parquet or Excel, as a CSV file would have had it."""
    match value:
        case str():
            return value.strip()
        case None:
            return ""
        case float() if math.isnan(value):
            return ""
        case float() if value.is_integer():
            return str(int(value))
        case list() | dict():
            return json.dumps(value, default=str, ensure_ascii=False)
        case bytes():
            return value.decode(errors="replace").strip()
    return str(value)
