"""How long work tells whoever is waiting."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]  # the stage, steps done, and steps in all


def silent(stage: str, done: int, total: int) -> None:
    """For when nobody is."""
