"""Counts the terms of each window and weighs the counts, giving the rows of a sparse matrix."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.terms import Weighting
from upstander.scoring.features.windows import Windows
from upstander.text.kernels.compiled import Floats, Indices, between, compiled, inlined

_COUNT, _PRESENCE, _LOG, _LOG1P = range(4)
_TF = {"count": _COUNT, "presence": _PRESENCE, "log": _LOG, "log1p": _LOG1P}
_NONE, _L1, _L2, _LENGTH = range(4)
_NORM = {None: _NONE, "l1": _L1, "l2": _L2, "length": _LENGTH}
_FEWEST_BUCKETS = 2048


class Found(NamedTuple):
    """Each occurrence's column in its block, or MISSING."""

    columns: Indices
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
    rows = _count(found.columns, found.first, windows.starts, windows.ends)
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
        own = count
        for at in between(first_found[starts[window]], first_found[ends[window]]):
            column, new = found[at], np.uint64(count)
            bucket = np.uint64(column & buckets - 1)
            entry = head = latest[bucket]
            while entry >= own and columns[entry] != column:
                entry = earlier[entry]
            if entry >= own:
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
