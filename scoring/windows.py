"""The stretches of words that are scored. A post gets the highest score of its windows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoring.cleaning.words import SENTENCE, Words
from scoring.compiled import Indices, Kinds, compiled

SHORTEST = 3


class Windows(NamedTuple):
    """Window `n` is the whole of post `n`. The parts of long posts come after those."""

    posts: Indices
    starts: Indices
    ends: Indices


def windows_of(words: Words, longest: int | None) -> Windows:
    """Whole posts, and the sentences of those with more than `longest` words."""
    return _windows(words.first, words.opens, longest or len(words.keys))


@compiled
def _windows(first: Indices, opens: Kinds, longest: int) -> Windows:
    count = len(first) - 1
    room = count + len(opens)
    posts, starts, ends = (
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.empty(room, np.int64),
    )
    for post in range(len(first) - 1):
        start, stop = first[post], first[post + 1]
        posts[post], starts[post], ends[post] = post, start, stop
        if stop - start <= longest:
            continue
        for end in range(start + SHORTEST, stop + 1):
            sentence_ends = end == stop or (opens[end] == SENTENCE and end - start >= SHORTEST)
            if sentence_ends or end - start == longest:
                posts[count], starts[count], ends[count] = post, min(start, end - SHORTEST), end
                count += 1
                # The parts of a run-on sentence overlap, so that no phrase is only seen in halves.
                start = end if sentence_ends else end - longest // 3
    return Windows(posts[:count], starts[:count], ends[:count])


@compiled
def highest(scores: NDArray[np.float64], posts: Indices, count: int) -> Indices:
    """For each of `count` posts and each column of scores, the window where it is highest."""
    best = np.empty((count, scores.shape[1]), np.int64)
    for window in range(len(posts)):
        post = posts[window]
        for column in range(scores.shape[1]):
            if window < count or scores[window, column] > scores[best[post, column], column]:
                best[post, column] = window
    return best
