"""The geometry of the charts. All places are percentages, so a chart fits any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from upstander.measuring.estimates import Interval
from upstander.measuring.periods import Period

_ROUND_STEPS = (1, 2, 2.5, 5, 10)
_MOST_GRID_STEPS = 4

BARS = 48


@dataclass(frozen=True)
class Mark:
    """One step of time. Heights count down from the top, as in SVG, and are 0 with no interval."""

    period: Period
    interval: Interval | None
    x: float
    y: float = 0
    top: float = 0
    bottom: float = 0


@dataclass(frozen=True)
class Chart:
    marks: list[Mark]
    grid: list[tuple[float, float]]  # each line's share, and its height
    target: float | None  # its height

    @property
    def known(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.interval]

    @property
    def links(self) -> list[tuple[Mark, Mark]]:
        """No line crosses a step whose figure is not known."""
        return [(a, b) for a, b in pairwise(self.marks) if a.interval and b.interval]


def chart_of(steps: Sequence[tuple[Period, Interval | None]], target: float | None = None) -> Chart:
    """The scale starts at 0, and holds every interval and the target."""
    shares = grid_to(max([target or 0, *(found.high for _, found in steps if found)]))

    def height(share: float) -> float:
        return round(100 - 100 * share / shares[-1], 2)

    marks = []
    for number, (period, found) in enumerate(steps):
        heights = map(height, (found.estimate, found.high, found.low) if found else ())
        marks.append(Mark(period, found, round(100 * (number + 0.5) / len(steps), 2), *heights))
    grid = [(share, height(share)) for share in shares]
    return Chart(marks, grid, None if target is None else height(target))


def grid_to(highest: float) -> list[float]:
    """
    >>> grid_to(0.031), grid_to(0.93)
    ([0.0, 0.01, 0.02, 0.03, 0.04], [0.0, 0.25, 0.5, 0.75, 1.0])
    """
    least = (highest or 1) / _MOST_GRID_STEPS
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * round_step for round_step in _ROUND_STEPS if unit * round_step >= least)
    steps = math.ceil(round((highest or 1) / step, 9))
    return [round(number * step, 12) for number in range(steps + 1)]


@dataclass(frozen=True)
class Timeline:
    start: datetime
    length: timedelta
    counts: list[int]


def timeline(times: Sequence[datetime]) -> Timeline | None:
    """Count an incident's posts in bars of equal time.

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
