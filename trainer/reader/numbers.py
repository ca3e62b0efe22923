"""Columns of numbers and weights. A column's decimal mark is inferred from all of its values."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import FeatureValue
from upstander.trainer.reader import names
from upstander.trainer.reader.table import Rows, Table, each_once

_MISSING = re.compile(r"|na|n/a|nan|null|[-+]?inf(inity)?|[-?.]|#[\w/]+[!?]?", re.IGNORECASE)
_SHAPES = {
    point: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for point, group in (".,", ",.")
}
_MAX_CODES = 20  # answers such as 0, 1, 2 and "3 or more" are categories, not a damaged measure


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def parse(cell: str, point: str = ".") -> float | None:
    """The cell as a number with this decimal mark, if it is one."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    if not _SHAPES[point].fullmatch(cell):
        return None
    number = float(re.sub(rf"[^\d{point}eE+-]", "", cell).replace(point, "."))
    return number if math.isfinite(number) else None


def are_numbers(cells: Iterable[str]) -> bool:
    return all(
        is_missing(cell) or any(parse(cell, point) is not None for point in ".,") for cell in cells
    )


def is_fraction(cell: str) -> bool:
    return not (parse(cell) or 0.0).is_integer()


class ValueColumn:
    """Reads a column in three steps: `scan` every cell, `resolve` its format, `read` each."""

    def __init__(self, name: str, *, decimal_comma_likely: bool) -> None:
        self._name = name
        self._decimal_comma_likely = decimal_comma_likely
        self._only: dict[str, str] = {}  # a cell that only this decimal mark can read
        self._either: str | None = None  # a cell that the two marks read differently
        self._numbers: set[str] = set()
        self._words: set[str] = set()
        self._point = "."

    def scan(self, cells: Iterable[str]) -> None:
        for cell in cells:
            if is_missing(cell):
                continue
            by_point, by_comma = (0, 0) if cell.isdecimal() else (parse(cell), parse(cell, ","))
            kind = self._words if by_point is None and by_comma is None else self._numbers
            if len(kind) <= _MAX_CODES:
                kind.add(cell)
            if by_point is None and by_comma is not None:
                self._only.setdefault(",", cell)
            elif by_comma is None and by_point is not None:
                self._only.setdefault(".", cell)
            elif by_point != by_comma and ("," in cell or self._decimal_comma_likely):
                self._either = self._either or cell

    def resolve(self) -> None:
        measure = len(self._numbers) > _MAX_CODES or any(map(is_fraction, self._numbers))
        if measure and 0 < len(self._words) < len(self._numbers):
            raise UpstanderError(
                f"The column {self._name!r} holds numbers, but also {min(self._words)[:30]!r}; "
                "make that cell a number or empty."
            )
        if self._words:
            return
        if len(self._only) > 1 or (self._either and not self._only):
            example = " and ".join(map(repr, self._only.values())) or repr(self._either)
            raise UpstanderError(
                f"It isn't plain which is the decimal mark in the column {self._name!r}, as in "
                f"{example}; save it with a decimal point and no thousands separator."
            )
        self._point = next(iter(self._only), ".")

    def read(self, cells: Sequence[str]) -> list[FeatureValue]:
        return each_once(self._read, cells)

    def _read(self, cell: str) -> FeatureValue:
        if cell.isdecimal() and len(cell) < 300:
            return float(cell)
        if is_missing(cell):
            return None
        number = parse(cell, self._point)
        return cell if number is None else number


class WeightColumn:
    """Reads how many posts each row stands for, which is one if the file has no such column."""

    def __init__(self, table: Table, given: str | None) -> None:
        usual = names.usual(table.columns, names.WEIGHT)
        self.column = names.find(table.columns, given) if given else next(iter(usual), "")
        self.reader = ValueColumn(self.column, decimal_comma_likely=table.decimal_comma_likely)
        self._place_is = table.place_is

    def read(self, rows: Rows) -> list[float]:
        if not self.column:
            return [1.0] * len(rows)
        weights = self.reader.read(rows.cells(self.column))
        return list(map(self._checked, weights, rows.places))

    def _checked(self, weight: object, place: int) -> float:
        if not isinstance(weight, float) or weight <= 0:
            raise UpstanderError(
                f"The weight at {self._place_is} {place} is not a positive number; mend it."
            )
        return weight
