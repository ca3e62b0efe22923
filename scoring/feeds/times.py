"""A time, however a platform or an export wrote it."""

import re
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta
from functools import lru_cache

from dateutil import parser

DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_SECOND = 2 * 10**10  # larger numbers count milliseconds, microseconds or nanoseconds
_MAX_LENGTH = 100
_RFC_2822_HOURS = {"E": -5, "C": -6, "M": -7, "P": -8}  # EST, and an hour later EDT, and so on
# dateutil reverses JavaScript's "GMT+0200 (Central European Time)", and refuses Go's "+0200 CEST".
_AROUND_AN_OFFSET = re.compile(r"(?:GMT|UTC)(?=[-+]\d)| \(.*\)$|(?<=[-+]\d{4}) [A-Z]+$")


def read_time(value: object, day_first: bool | None = None) -> datetime | None:
    """The time in UTC, or None where there is none. It raises ValueError for anything else.

    With `day_first` unknown, a date such as 03/04/2026 is refused.

    >>> read_time("Fri May 01 12:00:00 +0200 2026") == read_time(1777629600000)
    True
    """
    if type(value) is int and 10**9 < value < 10**13:  # the usual numbers, the quick way
        return datetime.fromtimestamp(value if value <= _LATEST_SECOND else value / 1000, UTC)
    try:
        if isinstance(value, str):
            time = _from_text(value.strip(), day_first)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            time = _from_number(value)
        elif value is None or isinstance(value, datetime):
            time = value
        else:
            raise ValueError("not a time")
    except ArithmeticError:
        raise ValueError("out of range") from None
    # Go and .NET write the year 1 or 9999 for a time that is not set.
    if time is None or not MINYEAR < time.year < MAXYEAR:
        return None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _from_text(text: str, day_first: bool | None) -> datetime | None:
    if not text.isdigit():
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if len(text) > _MAX_LENGTH:
        raise ValueError("too long for a time")
    return _from_free_text(text, day_first) if text else None


def _from_number(number: float) -> datetime | None:
    if number != number:  # NaN, which pandas writes for a missing value
        return None
    if 1900_00_00 < number < 2100_00_00:
        with suppress(ValueError):
            return datetime.fromisoformat(f"{number:.0f}")
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        if abs(number) <= _LATEST_SECOND:
            break
        number /= 1000
    return _EPOCH + timedelta(0, number)


@lru_cache(maxsize=1024)  # dateutil is slow, and the posts of one second share their time
def _from_free_text(text: str, day_first: bool | None) -> datetime | None:
    with suppress(ValueError):
        return _from_number(float(text))
    found = DAY_AND_MONTH.search(text)
    if found and day_first is None:
        first, second = int(found[1]), int(found[2])
        if first != second and max(first, second) <= 12:
            raise ValueError("the day and the month could be either way round")
    time: datetime = parser.parse(
        _AROUND_AN_OFFSET.sub("", text),
        default=_EPOCH.replace(tzinfo=None),
        dayfirst=bool(found and day_first),
        tzinfos=_offset_seconds,
    )
    if time.year == _EPOCH.year:
        raise ValueError("the year is missing")
    return time


def _offset_seconds(zone: str | None, offset: int | None) -> int:
    if offset is not None or zone is None:
        return offset or 0
    if not re.fullmatch("[ECMP][SD]T", zone):
        raise ValueError("the time zone is unknown")
    return (_RFC_2822_HOURS[zone[0]] + (zone[1] == "D")) * 3600
