"""A file's times. The order of day and month is inferred from the whole column."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from upstander.schemas.errors import UpstanderError
from upstander.scoring.feeds.parts import DAY_AND_MONTH, read_time
from upstander.trainer.reader import names, numbers
from upstander.trainer.reader.table import Rows, as_cell

_CLOCK = re.compile(
    r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]\.?m\.?)? ?([a-z]{1,4}|[-+][\d:]+)?", re.I
)
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00)?$")  # a spreadsheet adds it to a bare date
_SPREADSHEET_DAYS = (32_874, 55_153)  # 1990 to 2050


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
    """Reads times in three steps: `scan` every row, `resolve` their format, `read` each.

    A `lenient` reader refuses no file, as a worker refuses no post for its time.
    """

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
            elif (number := numbers.parse(cell)) is not None:
                self._serials.add(_SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1])
            if not self._any_readable and not numbers.is_missing(cell):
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
            written = None if numbers.is_missing(cell) else numbers.parse(cell) or cell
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
