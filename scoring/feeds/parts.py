"""Reading each part of a post from whatever value stands in its place.

A reader gives None for a missing value, and raises ValueError for one that it can't use.
"""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import TypeVar
from uuid import UUID

from msgspec.structs import asdict

from upstander.schemas.post import MAX_NAME_LENGTH, MAX_TARGETS, FeatureValue, Post
from upstander.scoring.feeds.times import read_time

NAMES = ("id", "author", "thread", "community")

_T = TypeVar("_T")
_LARGEST = sys.float_info.max


class DamagedPost(Post):
    """A post that lost something when it was read."""

    dropped: frozenset[str] = frozenset()  # the parts that lost a value


class NoText(ValueError):
    """There is nothing to judge."""


def read_post(values: Mapping[str, object]) -> Post:
    """A post from the values of its parts. Only a missing text raises; any other defect is dropped.

    >>> post = read_post({"text": "hi", "id": 7, "target": ["a", "b"], "created_at": "soon"})
    >>> post.id, post.target, post.other_targets, dropped_parts([post])
    ('7', 'a', ('b',), Counter({'created_at': 1}))
    """
    dropped: set[str] = set()
    if not (pieces := _read_each("text", read_text, values.get("text"), dropped)):
        raise NoText("there is no text")
    post = Post(pieces[0] if len(pieces) == 1 else "\n".join(filter(None, pieces)))
    if "\N{REPLACEMENT CHARACTER}" in post.text:
        dropped.add("text")
    for part in NAMES:
        if (value := values.get(part)) is not None:
            setattr(post, part, _read(part, read_name, value, dropped))
    if (value := values.get("created_at")) is not None:
        post.created_at = _read("created_at", read_time, value, dropped)

    named: list[str] = []
    for part in ("target", "other_targets"):
        if (value := values.get(part)) is not None:
            named += _read_each(part, read_name, value, dropped)
    if named:
        post.target, *others = dict.fromkeys(named)
        post.other_targets = tuple(others[: MAX_TARGETS - 1])
        if len(others) >= MAX_TARGETS:
            dropped.add("other_targets")

    if (features := values.get("features")) is not None:
        post.features = _read_features(features, dropped)
    return DamagedPost(**asdict(post), dropped=frozenset(dropped)) if dropped else post


def dropped_parts(posts: Iterable[Post]) -> Counter[str]:
    """How many of these posts lost each part, or a piece of it."""
    return Counter(part for post in posts if type(post) is DamagedPost for part in post.dropped)


def repair_text(text: str) -> str:
    """Replace half an emoji, which JSON can hold and UTF-8 can't, with U+FFFD."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def read_text(value: object) -> str | None:
    """A string, or a number as it is written: 7.0, from a column with gaps, is still 7."""
    if isinstance(value, str):
        return value if value.isascii() else repair_text(value)
    if type(value) in (int, Decimal, UUID):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and not math.isinf(value):
        return None if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if value is None:
        return None
    raise ValueError("neither a string nor a number")


def read_name(value: object) -> str | None:
    """An id, a person, a thread or a community. Cutting a long one could make two the same."""
    name = read_text(value)
    if name and len(name) > MAX_NAME_LENGTH:
        raise ValueError("too long for a name")
    return name or None


def read_feature(value: object) -> FeatureValue:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return repair_text(value)
    if not isinstance(value, int | float | Decimal) or value > _LARGEST or value < -_LARGEST:
        raise ValueError("neither a string, a finite number nor true or false")
    return None if math.isnan(value) else float(value)


def _read(part: str, reader: Callable[[object], _T], value: object, dropped: set[str]) -> _T | None:
    try:
        return reader(value)
    except ValueError:
        dropped.add(part)
        return None


def _read_each(
    part: str, reader: Callable[[object], str | None], value: object, dropped: set[str]
) -> list[str]:
    """Read one value or a list of them. Lists within the list are opened too."""
    found = []
    for inner in value if isinstance(value, list) else (value,):
        for item in inner if isinstance(inner, list) else (inner,):
            if item is not None and (read := _read(part, reader, item, dropped)) is not None:
                found.append(read)
    return found


def _read_features(features: object, dropped: set[str]) -> dict[str, FeatureValue] | None:
    if not isinstance(features, Mapping):
        dropped.add("features")
        return None
    return {
        repair_text(name): _read("features", read_feature, value, dropped)
        for name, value in features.items()
    }
