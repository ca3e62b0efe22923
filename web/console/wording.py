"""Names, numbers and times in plain words. Templates have each of these as a filter."""

import re
from datetime import UTC, datetime, timedelta

from babel import Locale
from babel.dates import format_timedelta

from upstander.schemas.classes import describe
from upstander.schemas.decision import NO_WORDS

_ENGLISH = Locale("en")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def class_label(name: str) -> str:
    return visible(describe(name).label)


def language_name(code: str | None) -> str:
    """
    >>> [language_name(code) for code in ("es", "zxx", None)]
    ['Spanish', 'No words', 'Unknown language']
    """
    if code == NO_WORDS:
        return "No words"
    return str(_ENGLISH.languages.get(code or "und") or visible(code or ""))


def count(number: int, one: str, many: str | None = None) -> str:
    """
    >>> count(1200, "post"), count(1, "person", "people")
    ('1,200 posts', '1 person')
    """
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def duration(length: timedelta) -> str:
    """
    >>> duration(timedelta(minutes=170))
    '3 hours'
    """
    return format_timedelta(length, threshold=1.5, locale=_ENGLISH)


def ago(time: datetime) -> str:
    length = datetime.now(UTC) - time
    return "just now" if length < timedelta(seconds=90) else f"{duration(length)} ago"


def visible(text: str) -> str:
    r"""Spell out the characters that would act on the text around them.

    >>> visible("bob\u202e")
    'bob⟨U+202E⟩'
    """
    return _CONTROLS.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", text)
