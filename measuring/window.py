"""The window that the live estimates cover, and the buckets of time that it is summed from.

A decision is summed by its second, its minute and its hour. Any window is then a few hundred
sums, however many decisions it holds. The finer sums are dropped early, so a window's edge is
exact to the second for five minutes, to the minute for six hours, and then to the hour.
"""

from upstander.schemas.settings import DAY, HOUR, Settings

# How long the buckets of each width are kept. Hours outlast the longest window that can be set.
KEPT_SECONDS = {1: 600, 60: 8 * HOUR, HOUR: 121 * DAY}
_OLDEST_EDGE = {1: 300, 60: 6 * HOUR}  # by width


def horizon(settings: Settings) -> float:
    """The age in seconds at which a decision leaves the window."""
    return settings.settle_seconds + settings.window_seconds


def window_at(now: float, settings: Settings, *, settled: bool = True) -> range:
    """The seconds that the estimates cover; unless `settled`, up to the present too."""
    until = _edge(now - settings.settle_seconds, now) if settled else int(now // HOUR + 2) * HOUR
    return range(_edge(now - horizon(settings), now), until)


def buckets_of(second: int, now: float) -> tuple[tuple[int, int], ...]:
    """The width and the start of each bucket that holds this second and is still kept."""
    return tuple(
        (width, second - second % width)
        for width, kept in KEPT_SECONDS.items()
        if now - second <= kept
    )


def covering(window: range) -> list[range]:
    """The starts of the fewest buckets that fill a window. Each range's step is their width.

    >>> covering(range(3_540, 10_802))
    [range(3540, 3600, 60), range(3600, 10800, 3600), range(10800, 10802)]
    """
    runs: list[range] = []
    start = window.start
    while start < window.stop:
        width = max(w for w in KEPT_SECONDS if start % w == 0 and start + w <= window.stop)
        first = runs.pop().start if runs and runs[-1].step == width else start
        runs.append(range(first, start := start + width, width))
    return runs


def _edge(time: float, now: float) -> int:
    """The latest bucket boundary, among those still kept, at or before this time."""
    width = next((width for width, age in _OLDEST_EDGE.items() if now - time <= age), HOUR)
    return int(time // width * width)
