"""How a long job reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

ProgressCallback: TypeAlias = Callable[
    [str, int, int], None
]  # the stage, steps done, and steps in all


def silent(stage: str, done: int, total: int) -> None:
    """A callback that reports nothing."""
