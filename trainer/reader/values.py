"""Numbers, weights and times, whose format is inferred from the whole of their column.

A column is read in three steps: `scan` every row, `resolve` the decimal mark or the order of day
and month, and `read` each row.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import FeatureValue
from upstander.scoring.feeds.parts import DAY_AND_MONTH, read_time
from upstander.trainer.reader import names
from upstander.trainer.reader.table import Rows, Table, as_cell, each_once

_MISSING = re.compile(r"|na|n/a|nan|null|[-+]?inf(inity)?|[-?.]|#[\w/]+[!?]?", re.IGNORECASE)
_SHAPES = {
    point: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for point, group in (".,", ",.")
}
_MAX_CODES = 20  # answers such as 0, 1, 2 and "3 or more" are categories, not a damaged measure
_CLOCK = re.compile(
    r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)? ?([a-z]{1,4}|[-+][\d:]+)?", re.I
)
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00)?$")  # a spreadsheet adds it to a bare date
_SPREADSHEET_DAYS = (32_874, 55_153)  # 1990 to 2050


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def parse_number(cell: str, point: str = ".") -> float | None:
    """The cell as a number with this decimal mark, if it is one."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if not _SHAPES[point].fullmatch(cell):
        return None
    number = float(re.sub(rf"[^\d{point}eE+-]", "", cell).replace(point, "."))
    return number if math.isfinite(number) else None


def are_numbers(cells: Iterable[str]) -> bool:
    return all(
        is_missing(cell) or any(parse_number(cell, point) is not None for point in ".,")
        for cell in cells
    )


def is_fraction(cell: str) -> bool:
    return not (parse_number(cell) or 0.0).is_integer()


class ValueColumn:
    """Reads numbers, and gives back a cell that is none."""

    def __init__(self, table: Table, column: str) -> None:
        self._table, self._column = table, column
        self._only: dict[str, str] = {}  # a cell that only this decimal mark can read
        self._either: str | None = None  # a cell that the two marks read differently
        self._numbers: set[str] = set()
        self._words: set[str] = set()
        self._point = "."

    def scan(self, rows: Rows) -> None:
        for cell in dict.fromkeys(rows.cells(self._column)):
            if is_missing(cell):
                continue
            by_point, by_comma = (
                (0, 0) if cell.isdecimal() else (parse_number(cell), parse_number(cell, ","))
            )
            kind = self._words if by_point is None and by_comma is None else self._numbers
            if len(kind) <= _MAX_CODES:
                kind.add(cell)
            if by_point is None and by_comma is not None:
                self._only.setdefault(",", cell)
            elif by_comma is None and by_point is not None:
                self._only.setdefault(".", cell)
            elif by_point != by_comma and ("," in cell or self._table.decimal_comma_likely):
                self._either = self._either or cell

    def resolve(self) -> None:
        measure = len(self._numbers) > _MAX_CODES or any(map(is_fraction, self._numbers))
        if measure and 0 < len(self._words) < len(self._numbers):
            raise UpstanderError(
                f"The column {self._column!r} holds numbers, but also {min(self._words)[:30]!r}; "
                "make that cell a number or empty."
            )
        if self._words:
            return
        if len(self._only) > 1 or (self._either and not self._only):
            example = " and ".join(map(repr, self._only.values())) or repr(self._either)
            raise UpstanderError(
                f"It isn't plain which is the decimal mark in the column {self._column!r}, as in "
                f"{example}; save it with a decimal point and no thousands separator."
            )
        self._point = next(iter(self._only), ".")

    def read(self, rows: Rows) -> list[FeatureValue]:
        return each_once(self._read, rows.cells(self._column))

    def _read(self, cell: str) -> FeatureValue:
        if cell.isdecimal() and len(cell) < 300:
            return float(cell)
        if is_missing(cell):
            return None
        number = parse_number(cell, self._point)
        return cell if number is None else number


class WeightColumn(ValueColumn):
    """Reads how many posts each row stands for."""

    def weights(self, rows: Rows) -> list[float]:
        return list(map(self._checked, self.read(rows), rows.places))

    def _checked(self, weight: object, place: int) -> float:
        if not isinstance(weight, float) or weight <= 0:
            raise UpstanderError(
                f"The weight at {self._table.place_is} {place} is not a positive number; mend it."
            )
        return weight


def with_other_half(column: str, sample: Mapping[str, Sequence[str]]) -> list[str]:
    """A date's column with that of the time of day, where a file keeps them apart."""
    subject = _subject(column)
    twins = [c for c in sample if c != column and _subject(c) in (subject, "")]
    clocks = [c for c in twins if _are_clocks(sample[c])]
    dates = [c for c in twins if _are_dates(sample[c])]
    if len(clocks) == 1 and _are_dates(sample[column]):
        return [column, *clocks]
    return [*dates, column] if len(dates) == 1 and _are_clocks(sample[column]) else [column]


class TimeColumns:
    """Reads times. If `lenient`, it refuses no file, as a worker refuses no post for its time."""

    def __init__(self, columns: Sequence[str], day_first: bool | None, *, lenient: bool) -> None:
        self.columns = list(columns)
        self._day_first = day_first
        self._lenient = lenient
        self._orders: set[bool] = set()
        self._serials: set[bool] = set()
        self._ambiguous: str | None = None
        self._unreadable: str | None = None
        self._any_readable = False

    def scan(self, rows: Rows) -> None:
        for cell in set(map(as_cell, self._written(rows))):
            if found := DAY_AND_MONTH.search(cell):
                first, second = int(found[1]), int(found[2])
                if max(first, second) > 12:
                    self._orders.add(first > 12)
                elif first != second:
                    self._ambiguous = min(cell, self._ambiguous or cell)
            elif (number := parse_number(cell)) is not None:
                self._serials.add(_SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1])
            if not self._any_readable and not is_missing(cell):
                self._any_readable = isinstance(self._parse(cell, day_first=False), datetime)
                self._unreadable = min(cell, self._unreadable or cell)

    def resolve(self) -> None:
        if self._day_first is None and len(self._orders) == 1:
            [self._day_first] = self._orders
        if self._lenient:
            return
        shown = names.listed(self.columns)
        if self._serials == {True}:
            raise UpstanderError(
                f"The column {shown} could hold a spreadsheet's day numbers or seconds; "
                "format it as dates, such as 2026-05-01 10:00, and save it again."
            )
        if self._day_first is None and self._ambiguous:
            raise UpstanderError(
                f"The date {self._ambiguous[:40]!r} in the column {shown} can be read two ways; "
                "pass --day-first or --month-first."
            )
        if self._unreadable and not self._any_readable:
            raise UpstanderError(
                f"{self._unreadable[:40]!r} in the column {shown} is not a full time; write it "
                "like 2026-05-01T10:00:00Z, or name another column with --time-column."
            )

    def read(self, rows: Rows) -> list[object]:
        """Each row's time. A value that is no time is given back, to be dropped as in a feed."""
        return [self._parse(written, day_first=self._day_first) for written in self._written(rows)]

    def _written(self, rows: Rows) -> list[object]:
        if len(self.columns) == 1:
            return rows.values(self.columns[0])
        halves = zip(*map(rows.cells, self.columns), strict=True)
        return [" ".join([_MIDNIGHT.sub("", date), *rest]).strip() for date, *rest in halves]

    def _parse(self, written: object, *, day_first: bool | None) -> object:
        if not self._lenient and not isinstance(written, datetime):
            cell = as_cell(written)
            written = None if is_missing(cell) else parse_number(cell) or cell
        try:
            return read_time(written, day_first)
        except ValueError:
            return written


def _subject(column: str) -> str:
    """What it is the time of: `post` for both `Post Date` and `post_time`, but not `reply_time`."""
    return re.sub("date|(of)?day|time(stamp)?|hour|utc", "", names.key(column))


def _are_clocks(cells: Sequence[str]) -> bool:
    return sum(_CLOCK.fullmatch(cell) is not None for cell in cells) > len(cells) / 2


def _are_dates(cells: Sequence[str]) -> bool:
    bare = [_MIDNIGHT.sub("", cell) for cell in cells]
    dates = [c for c in bare if ":" not in c and re.search(r"\d\D+\d|^\d{8}$", c)]
    return len(dates) > len(cells) / 2
