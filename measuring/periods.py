"""A period of whole days in UTC, and its dates as people type them."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self

from dateutil import parser

from upstander.schemas.errors import UpstanderError

DAY = timedelta(days=1)

_MAX_LENGTH = 100
_YEARS = range(1970, 3000)
_DAYS_AGO = {"today": 0, "yesterday": 1}
_TWO_NUMBERS_THEN_YEAR = re.compile(r"(?<![\d:])(\d\d?)[ ./-]+(\d\d?)[ ./-]+\d{4}")
# What a date leaves out comes from these, so a month or a year stands for all of its days.
_EARLIEST, _LATEST = datetime(9996, 1, 1, tzinfo=UTC), datetime(9996, 12, 31, 23, 59, tzinfo=UTC)


@dataclass(frozen=True)
class Period:
    """Both days are included."""

    first: date
    last: date

    @classmethod
    def ending(cls, last: date, days: int) -> Self:
        return cls(last - (days - 1) * DAY, last)

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time.min, UTC)

    @property
    def end(self) -> datetime:
        """The first moment after it."""
        return datetime.combine(self.last + DAY, time.min, UTC)

    @property
    def days(self) -> list[date]:
        return [self.first + number * DAY for number in range((self.end - self.start).days)]

    def steps(self, days: int) -> list["Period"]:
        """Equal parts of it, oldest first. Its length must be a multiple of theirs."""
        return [Period.ending(last, days) for last in self.days[days - 1 :: days]]

    def __str__(self) -> str:
        return " to ".join(dict.fromkeys(map(in_words, (self.first, self.last))))


def in_words(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def read_period(first: str, last: str, today: date) -> Period:
    """Either date can show whether the day or the month comes first in the other.

    >>> print(read_period("01/03/2026", "31/03/2026", date(2026, 6, 1)))
    1 March 2026 to 31 March 2026
    >>> print(read_period("2026", "Feb 2026", date(2026, 6, 1)))
    1 January 2026 to 28 February 2026
    """
    texts = [unicodedata.normalize("NFKC", text[:_MAX_LENGTH]).strip() for text in (first, last)]
    day_first = _is_day_first(texts)
    period = Period(
        _read_day(texts[0], _EARLIEST, today, day_first=day_first),
        _read_day(texts[1], _LATEST, today, day_first=day_first),
    )
    if period.last < period.first:
        raise UpstanderError(
            f"The period ends on {in_words(period.last)}, before it starts on "
            f"{in_words(period.first)}; swap the dates."
        )
    return period


def _is_day_first(texts: list[str]) -> bool:
    matches = filter(None, map(_TWO_NUMBERS_THEN_YEAR.search, texts))
    pairs = {found[0]: (int(found[1]), int(found[2])) for found in matches}
    orders = {left > 12 for left, right in pairs.values() if max(left, right) > 12}
    for text, (left, right) in pairs.items():
        if not orders and left != right and min(left, right):
            months = (f"{_EARLIEST.replace(month=month):%B}" for month in (right, left))
            raise UpstanderError(
                f"{text} could be {left} {next(months)} or {right} {next(months)}; "
                f"write it as {text[-4:]}-{right:02}-{left:02} or {text[-4:]}-{left:02}-{right:02}."
            )
    return True in orders


def _read_day(text: str, default: datetime, today: date, *, day_first: bool) -> date:
    if text.casefold() in _DAYS_AGO:
        return today - _DAYS_AGO[text.casefold()] * DAY
    day_first = day_first and bool(_TWO_NUMBERS_THEN_YEAR.search(text))
    try:
        found: dict[datetime, datetime] = {
            edge: parser.parse(text, default=edge, dayfirst=day_first, tzinfos=_utc_only)
            for edge in (_EARLIEST, _LATEST)
        }
    except (ValueError, ArithmeticError):
        raise UpstanderError(
            f"Can't read {text!r} as a day in UTC; write it like 2026-03-31."
        ) from None
    moment, (earliest, latest) = found[default], found.values()
    if moment.year not in _YEARS or str(moment.year) not in text:
        raise UpstanderError(f"{text!r} needs its year in full; write it like 2026-03-31.")
    if earliest.month != latest.month and earliest.day == latest.day:
        raise UpstanderError(f"{text!r} has no month; write it like 2026-03-31.")
    if (moment.hour, moment.minute) != (default.hour, default.minute):
        raise UpstanderError(
            "A report covers whole days in UTC, its last one included; "
            f"leave the time out of {text!r}."
        )
    return moment.date()


def _utc_only(zone: str | None, offset: int | None) -> int:
    if offset or (zone and offset is None):
        raise ValueError("another time zone")
    return 0
