"""The stretches of words that are scored. A post gets the highest score of its windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.text.cleaning.words import SENTENCE, Words
from upstander.text.kernels.compiled import Indices, Kinds, compiled

SHORTEST = 3  # a sentence with fewer words joins its neighbour


class Windows(NamedTuple):
    """Window `n` is post `n`'s first. Posts' other windows come after all of those."""

    posts: Indices
    starts: Indices
    ends: Indices


def windows_of(words: Words, longest: int | None, *, by_sentence: bool = False) -> Windows:
    """Whole posts, and the sentences of those over `longest` words. Or else only sentences."""
    return _windows(words.first, words.breaks, longest or len(words.keys), by_sentence)


@compiled
def with_parts(windows: Windows, fewest: int, size: int) -> Windows:
    """Add overlapping parts of each window of at least `fewest` words."""
    parts = []
    for window in range(len(windows.posts)):
        start, end = windows.starts[window], windows.ends[window]
        if end - start >= max(fewest, size):
            for own in range(start, end - size + size // 3, size // 3):
                parts.append((window, min(own, end - size)))
    count = len(windows.posts)
    room = count + len(parts)
    posts, starts = np.empty(room, np.int64), np.empty(room, np.int64)
    ends = np.empty(room, np.int64)
    for window in range(count):
        posts[window], starts[window] = windows.posts[window], windows.starts[window]
        ends[window] = windows.ends[window]
    for window, (whole, start) in enumerate(parts, count):
        posts[window], starts[window], ends[window] = posts[whole], start, start + size
    return Windows(posts, starts, ends)


@compiled
def _windows(first: Indices, breaks: Kinds, longest: int, by_sentence: bool) -> Windows:
    count = len(first) - 1
    room = count + len(breaks)
    posts, starts = np.empty(room, np.int64), np.empty(room, np.int64)
    ends = np.empty(room, np.int64)
    for post in range(len(first) - 1):
        start, stop = first[post], first[post + 1]
        posts[post], starts[post], ends[post] = post, start, stop
        if stop - start <= longest and not by_sentence:
            continue
        for end in range(start + 1, stop + 1):
            long_enough = end - start >= SHORTEST and stop - end >= SHORTEST
            sentence_ends = end == stop or (long_enough and breaks[end] == SENTENCE)
            if sentence_ends or end - start == longest:
                window = post if by_sentence and start == first[post] else count
                posts[window], starts[window], ends[window] = post, start, end
                count += window == count
                # The parts of a run-on sentence overlap, so that no phrase is only seen in halves.
                start = end if sentence_ends else end - longest // 3
    return Windows(posts[:count], starts[:count], ends[:count])


@compiled
def highest(
    scores: NDArray[np.float64], posts: Indices, count: int
) -> tuple[NDArray[np.float64], Indices]:
    """For each of `count` posts and each column, its highest score and the window that has it."""
    tops, best = np.empty((count, scores.shape[1])), np.empty((count, scores.shape[1]), np.int64)
    for window in range(len(posts)):
        post = np.uint64(posts[window])
        for column in range(scores.shape[1]):
            if window < count or scores[window, column] > tops[post, column]:
                tops[post, column], best[post, column] = scores[window, column], window
    return tops, best
