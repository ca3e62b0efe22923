"""When an incident's posts were written, as bars."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

BARS = 48


@dataclass(frozen=True)
class Timeline:
    start: datetime
    length: timedelta
    counts: list[int]


def timeline(times: Sequence[datetime]) -> Timeline | None:
    """
    >>> start = datetime.fromisoformat("2030-01-01T00:00Z")
    >>> counts = timeline([start, start, start + timedelta(hours=1)]).counts
    >>> counts[0], counts[-1], sum(counts)
    (2, 1, 3)
    """
    if not times or not (length := max(times) - (start := min(times))):
        return None
    counts = [0] * BARS
    for time in times:
        counts[min(int((time - start) / length * BARS), BARS - 1)] += 1
    return Timeline(start, length, counts)
