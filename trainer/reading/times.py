"""Parsing times. The order of day and month is inferred from the whole column."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from upstander.schemas.errors import UpstanderError
from upstander.trainer.reading import numbers

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}")
_SPREADSHEET_DAYS = (32_874, 55_153)  # 1990 to 2050
_LATEST_SECOND = 2e10  # larger numbers count milliseconds, microseconds or nanoseconds


class TimeColumn:
    """Reads a column in three steps: `scan` every cell, `resolve` its format, `read` each."""

    def __init__(self, name: str, day_first: bool | None) -> None:
        self._name = name
        self._day_first = day_first
        self._orders: set[bool] = set()
        self._ambiguous: str | None = None
        self._serials: set[bool] = set()

    def scan(self, cells: Iterable[str]) -> None:
        for cell in cells:
            if found := _DAY_AND_MONTH.search(cell):
                first, second = int(found[1]), int(found[2])
                if max(first, second) > 12:
                    self._orders.add(first > 12)
                elif first != second:
                    self._ambiguous = min(cell, self._ambiguous or cell)
            elif (number := numbers.parse(cell)) is not None:
                self._serials.add(_SPREADSHEET_DAYS[0] <= number <= _SPREADSHEET_DAYS[1])
            self.read(cell)  # so that a bad cell stops the run before its first post

    def resolve(self) -> None:
        if self._serials == {True}:
            raise UpstanderError(
                f"The column {self._name!r} could hold a spreadsheet's day numbers or seconds; "
                "format it as dates, such as 2026-05-01 10:00, and save it again."
            )
        if self._day_first is None and len(self._orders) == 1:
            [self._day_first] = self._orders
        if self._day_first is None and self._ambiguous:
            raise UpstanderError(
                f"The date {self._ambiguous!r} in the column {self._name!r} can be read two ways; "
                "pass --day-first or --month-first."
            )

    def read(self, cell: str) -> datetime | None:
        if numbers.is_missing(cell):
            return None
        try:
            time = self._parse(cell)
        except (ValueError, OverflowError, parser.UnknownTimezoneWarning):
            raise UpstanderError(
                f"{cell[:40]!r} in the column {self._name!r} is not a full time; write it like "
                "2026-05-01T10:00:00Z, or name another column with --time-column."
            ) from None
        return time if time.tzinfo else time.replace(tzinfo=UTC)

    def _parse(self, cell: str) -> datetime:
        if not cell.isdigit() or len(cell) == len("20260501"):
            with suppress(ValueError):
                return datetime.fromisoformat(cell)
        if (seconds := numbers.parse(cell)) is not None:
            while abs(seconds) > _LATEST_SECOND:
                seconds /= 1000
            return _EPOCH + timedelta(seconds=seconds)
        day_first = bool(self._day_first and _DAY_AND_MONTH.search(cell))
        with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
            time: datetime = parser.parse(cell, default=_EPOCH, dayfirst=day_first)
        if time.year == _EPOCH.year:
            raise ValueError("The year is missing.")
        return time
