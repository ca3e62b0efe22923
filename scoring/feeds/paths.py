"""Finding a value in a parsed message."""

from functools import cache, partial
from typing import Any

from upstander.schemas.paths import is_plain, steps_of
from upstander.scoring.feeds.expressions import Finder, compile_expression


class _Failed:
    """What an expression finds where it meets a type that it can't work on. No part accepts it."""


@cache
def finder(path: str) -> Finder:
    """A function that gives the value at this path, or None. It never raises.

    >>> finder("to.0.id")({"to": [{"id": 7}]})
    7
    >>> finder("split(uri || url, '/')[2]")({"url": "at://alice/post/1"})
    'alice'
    """
    if not path:
        return lambda _: None
    if is_plain(path):
        return partial(follow, steps_of(path))
    return partial(_evaluate, compile_expression(path))


def holds_null(path: str, document: Any) -> bool:
    """Whether a plain path leads to a key that is there, and null."""
    *steps, last = steps_of(path)
    holder = follow(steps, document)
    return isinstance(holder, dict) and holder.get(last, ...) is None


def follow(steps: list[str | int], value: Any) -> Any:
    for step in steps:
        if isinstance(step, str):
            value = value.get(step) if isinstance(value, dict) else None
        else:
            value = value[step] if isinstance(value, list) and step < len(value) else None
    return value


def _evaluate(expression: Finder, document: Any) -> Any:
    try:
        return expression(document)
    except Exception:  # jmespath lets Python's own errors through, as from `name > 1`
        return _Failed()
