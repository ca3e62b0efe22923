"""Counts the terms of each window and weighs the counts, giving the rows of a sparse matrix."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.terms import Weighting
from upstander.scoring.features.windows import Windows
from upstander.scoring.kernels.compiled import Floats, Indices, between, compiled
from upstander.scoring.kernels.keys import MISSING

_TF: dict[str, Callable[[NDArray[np.float64]], NDArray[np.float64]]] = {
    "count": np.positive,
    "presence": np.sign,
    "log": lambda counts: 1 + np.log(counts),
    "log1p": np.log1p,
}
_NONE, _L1, _L2, _LENGTH = range(4)
_NORM = {None: _NONE, "l1": _L1, "l2": _L2, "length": _LENGTH}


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


def weigh(found: Found, windows: Windows, weighting: Weighting, idf: Floats, size: int) -> Rows:
    rows = _count(found, windows, np.zeros(size + 1, np.int32))
    counts = np.arange(rows.counts.max(initial=0) + 1.0)
    counts[0] = 1
    tf = _TF[weighting.tf](counts).astype(np.float32)
    _weigh(rows, windows, tf, idf, _NORM[weighting.norm], weighting.least_length)
    return rows


@compiled
def _count(found: Found, windows: Windows, tally: NDArray[np.int32]) -> Rows:
    """`tally` has a zero for each column, and one more that counts what is MISSING."""
    (found_columns, _, first_found), (_, starts, ends) = found, windows
    room = 1
    for window in range(len(starts)):
        room += first_found[ends[window]] - first_found[starts[window]]
    columns, counts = np.empty(room, np.int64), np.empty(room, np.int32)
    first = np.empty(len(starts) + 1, np.int64)
    count = first[0] = 0
    for window in range(len(starts)):
        tally[MISSING] = 1
        for at in between(first_found[starts[window]], first_found[ends[window]]):
            column = columns[count] = found_columns[at]
            count += tally[column] == 0  # a sum, because a branch here is often mispredicted
            tally[column] += 1
        for entry in between(first[window], count):
            counts[entry], tally[columns[entry]] = tally[columns[entry]], 0
        first[window + 1] = count
    return Rows(np.empty(count, np.float32), columns[:count], first, counts[:count])


@compiled
def _weigh(
    rows: Rows, windows: Windows, tf: Floats, idf: Floats, norm: int, least_length: int
) -> None:
    values, columns, first, counts = rows
    for window in range(len(first) - 1):
        total = 0.0
        for entry in between(first[window], first[window + 1]):
            value = tf[counts[entry]]
            if len(idf):
                value *= idf[columns[entry]]
            values[entry] = value
            total += np.float64(value * value if norm == _L2 else value)
        if norm == _LENGTH:
            total = max(windows.ends[window] - windows.starts[window], least_length)
        if norm != _NONE and total > 0:
            scale = np.float32(1 / (total if norm == _L1 else math.sqrt(total)))
            for entry in between(first[window], first[window + 1]):
                values[entry] *= scale
