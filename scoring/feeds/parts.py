"""Reading each part of a post from whatever value stands in its place.

A reader gives None for a missing value, and raises ValueError for one that it can't use.
"""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeVar
from uuid import UUID

from pydantic import Field

from upstander.schemas.post import MAX_NAME_LENGTH, MAX_TARGETS, FeatureValue, Post
from upstander.scoring.feeds.times import read_time

_T = TypeVar("_T")
_LARGEST = sys.float_info.max


class DamagedPost(Post):
    """A post that lost something when it was read."""

    dropped: frozenset[str] = Field(exclude=True, description="The parts that lost a value.")


class NoText(ValueError):
    """There is nothing to judge."""


def read_post(values: Mapping[str, object]) -> Post:
    """A post from the values of its parts. Only a missing text raises; any other defect is dropped.

    >>> post = read_post({"text": "hi", "id": 7, "target": ["a", "b"], "created_at": "soon"})
    >>> post.id, post.target, post.other_targets, dropped_parts([post])
    ('7', 'a', ('b',), Counter({'created_at': 1}))
    """
    dropped: set[str] = set()

    def read(part: str, reader: Callable[[object], _T], value: object) -> _T | None:
        try:
            return None if value is None else reader(value)
        except ValueError:
            dropped.add(part)
            return None

    def read_each(part: str, reader: Callable[[object], str | None]) -> list[str]:
        found = (read(part, reader, item) for item in _items(values.get(part)))
        return [item for item in found if item is not None]

    if not (pieces := read_each("text", read_text)):
        raise NoText("there is no text")
    parts: dict[str, Any] = {"text": "\n".join(filter(None, pieces))}
    if "\N{REPLACEMENT CHARACTER}" in parts["text"]:
        dropped.add("text")
    for part in ("id", "author", "thread", "community"):
        parts[part] = read(part, read_name, values.get(part))
    parts["created_at"] = read("created_at", read_time, values.get("created_at"))

    named = read_each("target", read_name) + read_each("other_targets", read_name)
    if targets := list(dict.fromkeys(named)):
        parts["target"], *parts["other_targets"] = targets[:MAX_TARGETS]
    if len(targets) > MAX_TARGETS:
        dropped.add("other_targets")

    if isinstance(features := values.get("features"), Mapping):
        parts["features"] = {
            repair_text(name): read("features", read_feature, value)
            for name, value in features.items()
        }
    elif features is not None:
        dropped.add("features")
    return DamagedPost(**parts, dropped=frozenset(dropped)) if dropped else Post(**parts)


def dropped_parts(posts: Iterable[Post]) -> Counter[str]:
    """How many of these posts lost each part, or a piece of it."""
    return Counter(part for post in posts if type(post) is DamagedPost for part in post.dropped)


def repair_text(text: str) -> str:
    """Replace half an emoji, which JSON can hold and UTF-8 can't, with U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def read_text(value: object) -> str | None:
    """A string, or a number as it is written: 7.0, from a column with gaps, is still 7."""
    if isinstance(value, str):
        return repair_text(value)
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


def _items(value: object) -> list[object]:
    """One value or a list of them. Lists within the list are opened too."""
    if not isinstance(value, list):
        return [] if value is None else [value]
    return [item for inner in value for item in (inner if isinstance(inner, list) else [inner])]
