"""The table that every format is read as: named columns, and rows that can be streamed again."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from typing import Any, Self, TypeAlias, TypeVar

from upstander.trainer.reader.names import counted

SAMPLE_ROWS = 200
ROWS_AT_ONCE = 512
_T = TypeVar("_T")

# From the rows as their format holds them, and a column's name, to that column's values.
ColumnReader: TypeAlias = Callable[[Sequence[Any], str], list[Any]]
_PLACES_SHOWN = 3


@dataclass(frozen=True)
class Rows:
    """A run of rows. It is read by column, so a column that nobody asks for costs nothing."""

    places: Sequence[int]  # each one's line in the file, or its number among the records
    numbers: Sequence[int]  # each one's number among all of the table's rows, from 1
    items: Sequence[Any]
    read_column: ColumnReader
    faults: Mapping[int, str] = field(default_factory=dict)  # by place: why it can't be used
    remarks: Mapping[int, str] = field(default_factory=dict)  # by place: an event for `Tally`

    def __len__(self) -> int:
        return len(self.places)

    def values(self, column: str) -> list[Any]:
        """The column's values, with None where a row has no such cell."""
        return self.read_column(self.items, column)

    def cells(self, column: str) -> list[str]:
        return each_once(as_cell, self.values(column))

    def where(self, kept: Sequence[bool]) -> Self:
        if all(kept):
            return self
        places, numbers = list(compress(self.places, kept)), list(compress(self.numbers, kept))
        return replace(self, places=places, numbers=numbers, items=list(compress(self.items, kept)))


@dataclass(frozen=True)
class Table:
    """A file's columns and rows. Opening it reads the whole file, so any damage is found then."""

    columns: list[str]
    rows: Callable[[int], Iterator[Rows]]  # in runs of this many
    notes: tuple[str, ...] = ()
    place_is: str = "line"
    objects: frozenset[str] = frozenset()  # the columns that only hold further columns
    typed: bool = False  # whether a string is known not to be a number
    messages: bool = False  # whether each row is a post in the form that a worker takes
    decimal_comma_likely: bool = False

    def sample(self) -> dict[str, list[str]]:
        """Each column's first values as cells, leaving out blanks and objects."""
        first = next(self.rows(SAMPLE_ROWS), None)
        return {c: _filled_cells(first.values(c)) if first else [] for c in self.columns}


def in_runs(placed: Iterable[tuple[int, Any]], size: int, reader: ColumnReader) -> Iterator[Rows]:
    """Group rows, each given as its place and its format's own item, into runs of `size`."""
    remaining, first = iter(placed), 1
    while run := list(islice(remaining, size)):
        places, items = zip(*run, strict=True)
        yield Rows(places, range(first, first + len(run)), items, reader)
        first += size


def each_once(read: Callable[[Any], _T], values: Sequence[object]) -> list[_T]:
    """Read each value, and a repeated one only once."""
    # Other types can't be keys, or are equal keys and different cells, as 1 and True are.
    if set(map(type, values)) <= {str, int, type(None)}:
        return list(map({value: read(value) for value in set(values)}.__getitem__, values))
    return list(map(read, values))


def _filled_cells(values: Iterable[object]) -> list[str]:
    plain = (value for value in values if value is not None and not isinstance(value, dict))
    return list(filter(None, map(as_cell, plain)))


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


class Tally:
    """Counts what happened to a file's rows. Each event is a sentence with `{rows}` in it.

    >>> tally = Tally("line")
    >>> tally.add("Left out {rows} with no text", 4)
    >>> tally.notes()
    ['Left out 1 row with no text (line 4).']
    """

    def __init__(self, place_is: str) -> None:
        self._place_is = place_is
        self._counts: Counter[str] = Counter()
        self._places: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, event: str, place: int) -> None:
        self._counts[event] += 1
        if self._counts[event] <= _PLACES_SHOWN:
            self._places[event].append(place)

    def notes(self) -> list[str]:
        events = sorted(self._counts, key=lambda event: self._places[event][0])
        return [self._note(event, self._counts[event]) for event in events]

    def _note(self, event: str, count: int) -> str:
        places = ", ".join(map(str, self._places[event])) + ", …" * (count > _PLACES_SHOWN)
        sentence = event.format(rows=counted(count, "row"))
        return f"{sentence} ({self._place_is} {places})."
