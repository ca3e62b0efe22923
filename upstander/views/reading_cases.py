"""Showing how far a command has read Kafka."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from upstander.views.tables import progress_bar

_WORTH_SHOWING = 2_000  # messages


@contextmanager
def reading_progress() -> Iterator[Callable[[int, int], None]]:
    """Nothing is shown for a few messages."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar()))

        def show(done: int, total: int) -> None:
            if total >= _WORTH_SHOWING:
                bar()(f"Reading {total:,} messages from Kafka", done, total)

        yield show
