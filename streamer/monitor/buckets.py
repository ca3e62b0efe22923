"""The spans of time that the ledger keeps sums for.

A decision is summed by its second, its minute and its hour. Any window is then a few hundred
sums, however many decisions it holds. The finer sums are dropped early, so a window's edge is
exact to the second for five minutes, to the minute for six hours, and then to the hour.
"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

HOUR = 3_600
# For each width: the greatest age at which it serves as an edge, and how long it is kept.
_FINE = {1: (300, 600), 60: (6 * HOUR, 8 * HOUR)}


class Bucket(NamedTuple):
    width: int
    start: int

    def seconds_left(self, now: float, horizon: float) -> int:
        kept = horizon + HOUR
        if self.width in _FINE:
            kept = min(kept, _FINE[self.width][1])
        return int(self.start + self.width + kept - now)


def holding(second: int) -> list[Bucket]:
    """The bucket of each width that holds this second."""
    return [Bucket(width, second - second % width) for width in (*_FINE, HOUR)]


def finest_widths(now: float) -> list[tuple[float, int]]:
    """Each width, after the time before which none of its buckets is kept. Finest first."""
    return [*((now - kept - width, width) for width, (_, kept) in _FINE.items()), (-inf, HOUR)]


def edge(time: float, now: float) -> int:
    """The latest bucket boundary, among those still kept, at or before this time."""
    width = next((width for width, (age, _) in _FINE.items() if now - time <= age), HOUR)
    return int(time // width * width)


def covering(since: int, until: int) -> Iterator[Bucket]:
    """The fewest buckets that fill the time from one edge up to another."""
    while since < until:
        width = max(each for each in (*_FINE, HOUR) if since % each == 0 and since + each <= until)
        yield Bucket(width, since)
        since += width
