"""Cuts posts into windows, and weighs the terms of each, giving the rows of a sparse matrix.

A window is a stretch of words that is scored. A post gets the highest score of its windows.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.card import Weighting
from upstander.text.kernels.arrays import Floats, Indices, Kinds
from upstander.text.kernels.loops import between, compiled, inlined
from upstander.text.words import SENTENCE, Words

_FEWEST_WORDS = 3  # a sentence with fewer words joins its neighbour
_COUNT, _PRESENCE, _LOG, _LOG1P = range(4)
_TF = {"count": _COUNT, "presence": _PRESENCE, "log": _LOG, "log1p": _LOG1P}
_NONE, _L1, _L2, _LENGTH = range(4)
_NORM = {None: _NONE, "l1": _L1, "l2": _L2, "length": _LENGTH}
_FEWEST_BUCKETS = 2048


class Windows(NamedTuple):
    """Window `n` is post `n`'s first. Posts' other windows come after all of those."""

    posts: Indices
    starts: Indices
    ends: Indices


def windows_of(
    words: Words, longest: int | None, *, by_sentence: bool = False, run_on: int | None = None
) -> Windows:
    """Whole posts, and the sentences of those over `longest` words. Or else only sentences.

    A nearly full window could drown a short phrase, so it also gives parts of `run_on` words.
    """
    windows = _windows(words.first, words.breaks, longest or len(words.keys), by_sentence)
    if longest and run_on and len(words):
        return _with_parts(windows, longest * 7 // 8, run_on)
    return windows


@compiled
def _with_parts(windows: Windows, fewest: int, size: int) -> Windows:
    """Add overlapping parts of each window of at least `fewest` words. There must be a window."""
    rows = [(post, windows.starts[at], windows.ends[at]) for at, post in enumerate(windows.posts)]
    for window in range(len(rows)):
        post, start, end = rows[window]
        if end - start >= max(fewest, size):
            for part in range(start, end - size + size // 3, size // 3):
                rows.append((post, min(part, end - size), min(part + size, end)))
    table = np.array(rows, np.int64).T.copy()
    return Windows(table[0], table[1], table[2])


@compiled
def _windows(first: Indices, breaks: Kinds, longest: int, by_sentence: bool) -> Windows:
    count = len(first) - 1
    room = count + len(breaks)
    posts, starts, ends = [np.empty(room, np.int64) for _ in range(3)]
    for post in range(len(first) - 1):
        start, stop = first[post], first[post + 1]
        posts[post], starts[post], ends[post] = post, start, stop
        if stop - start <= longest and not by_sentence:
            continue
        for end in range(start + 1, stop + 1):
            long_enough = end - start >= _FEWEST_WORDS and stop - end >= _FEWEST_WORDS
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


class Found(NamedTuple):
    """Terms in reading order. A run of words belongs to its last word, shortest run first."""

    terms: NDArray[Any]  # each one's key or, from a block, its column there or MISSING
    owners: Indices  # the word that each belongs to
    first: Indices  # each word's first occurrence, and then their number


class Rows(NamedTuple):
    """One row for each window, with one entry for each distinct term."""

    values: Floats
    columns: Indices
    first: Indices  # each window's first entry, and then their number
    counts: NDArray[np.int32]
    windows: NDArray[np.uint32]  # each entry's, since one loop beats a short one for each window


def weigh(found: Found, windows: Windows, weighting: Weighting, idf: Floats) -> Rows:
    """Count each window's terms, and turn the counts into a model's inputs."""
    rows = _count(found.terms, found.first, windows.starts, windows.ends)
    tf, norm = _TF[weighting.tf], _NORM[weighting.norm]
    _weigh(rows, windows.starts, windows.ends, tf, idf, norm, weighting.least_length)
    return rows


@compiled
def _count(found: Indices, first_found: Indices, starts: Indices, ends: Indices) -> Rows:
    room, buckets = 1, _FEWEST_BUCKETS
    for window in range(len(starts)):
        length = first_found[ends[window]] - first_found[starts[window]]
        room += length
        while buckets < length:
            buckets *= 2
    columns, counts = np.empty(room, np.int64), np.empty(room, np.int32)
    windows, first = np.empty(room, np.uint32), np.empty(len(starts) + 1, np.int64)
    # A hash table of the columns so far: each bucket's latest entry, and each entry's one before.
    latest, earlier = np.full(buckets, -1, np.int32), np.empty(room, np.int32)
    count = first[0] = 0
    for window in range(len(starts)):
        first_entry = count
        for at in between(first_found[starts[window]], first_found[ends[window]]):
            column, new = found[at], np.uint64(count)
            bucket = np.uint64(column & buckets - 1)
            entry = head = latest[bucket]
            while entry >= first_entry and columns[entry] != column:
                entry = earlier[entry]
            if entry >= first_entry:
                counts[entry] += 1
                continue
            # Written always and kept by counting it: a branch here would often be mispredicted.
            columns[new], counts[new], windows[new], earlier[new] = column, 1, window, head
            kept = 1 + (column >> 63)  # 0 if it is MISSING
            latest[bucket] = head + kept * (count - head)
            count += kept
        first[window + 1] = count
    values = np.empty(count, np.float32)
    return Rows(values, columns[:count], first, counts[:count], windows[:count])


@compiled
def _weigh(
    rows: Rows, starts: Indices, ends: Indices, tf: int, idf: Floats, norm: int, least_length: int
) -> None:
    values, columns, first, counts, windows = rows
    once = _frequency(tf, 1)
    for entry in range(len(values)):
        value = once if counts[entry] == 1 else _frequency(tf, counts[entry])
        values[entry] = value * idf[np.uint64(columns[entry])] if len(idf) else value
    if norm == _NONE:
        return
    scales = np.empty(len(starts), np.float32)
    for window in range(len(starts)):
        total = float(max(ends[window] - starts[window], least_length))
        if norm != _LENGTH:
            total = 0.0
            for at in between(first[window], first[window + 1]):
                total += np.float64(values[at] * values[at] if norm == _L2 else values[at])
        scales[window] = 1 / (total if norm == _L1 else math.sqrt(total)) if total > 0 else 1
    for entry in range(len(values)):
        values[entry] *= scales[windows[entry]]


@inlined
def _frequency(tf: int, count: int) -> np.float32:
    if tf <= _PRESENCE:
        return np.float32(count if tf == _COUNT else 1)
    return np.float32(1 + math.log(count) if tf == _LOG else math.log(1 + count))
