"""Counts the terms of each window and weighs the counts, giving the rows of a sparse matrix."""

import math
from typing import NamedTuple

import numpy as np

from schemas.terms import Weighting
from scoring.compiled import Floats, Indices, compiled
from scoring.keys import MISSING
from scoring.windows import Windows

_COUNT, _PRESENCE, _LOG, _LOG1P = range(4)
_TF = {"count": _COUNT, "presence": _PRESENCE, "log": _LOG, "log1p": _LOG1P}
_NONE, _L1, _L2, _LENGTH = range(4)
_NORM = {None: _NONE, "l1": _L1, "l2": _L2, "length": _LENGTH}


class Found(NamedTuple):
    """Each occurrence's column in its block, or MISSING."""

    columns: Indices
    first: Indices  # each word's first occurrence, and then their number


class Rows(NamedTuple):
    """One row for each window, with one entry for each distinct term."""

    values: Floats
    columns: Indices
    first: Indices  # each window's first entry, and then their number
    counts: Indices


def weigh(found: Found, windows: Windows, weighting: Weighting, idf: Floats) -> Rows:
    rows = _count(found, windows)
    _weigh(rows, windows, _TF[weighting.tf], idf, _NORM[weighting.norm])
    return rows


@compiled
def _count(found: Found, windows: Windows) -> Rows:
    room = longest = 0
    for window in range(len(windows.starts)):
        size = found.first[windows.ends[window]] - found.first[windows.starts[window]]
        room, longest = room + size, max(longest, size)
    columns, counts = np.empty(room, np.int64), np.empty(room, np.int64)
    first = np.empty(len(windows.starts) + 1, np.int64)

    # A small hash table from column to entry. Entries of earlier windows count as empty slots.
    mask = 1023
    while mask < 2 * longest:
        mask = 2 * mask + 1
    entries = np.empty(mask + 1, np.int64)
    for slot in range(len(entries)):
        entries[slot] = -1

    count = first[0] = 0
    for window in range(len(windows.starts)):
        own = first[window]
        for at in range(found.first[windows.starts[window]], found.first[windows.ends[window]]):
            column = found.columns[at]
            if column == MISSING:
                continue
            slot = (column * 0x9E3779B1 >> 8) & mask
            while entries[slot] >= own and columns[entries[slot]] != column:
                slot = (slot + 1) & mask
            if entries[slot] >= own:
                counts[entries[slot]] += 1
            else:
                entries[slot], columns[count], counts[count] = count, column, 1
                count += 1
        first[window + 1] = count
    return Rows(np.empty(count, np.float32), columns[:count], first, counts[:count])


@compiled
def _weigh(rows: Rows, windows: Windows, tf: int, idf: Floats, norm: int) -> None:
    for window in range(len(windows.starts)):
        total = 0.0
        for entry in range(rows.first[window], rows.first[window + 1]):
            value = float(rows.counts[entry])
            if tf == _LOG1P:
                value = math.log1p(value)
            elif value > 1 and tf != _COUNT:
                value = 1 + math.log(value) if tf == _LOG else 1.0
            if len(idf):
                value *= idf[rows.columns[entry]]
            rows.values[entry] = value
            total += value * value if norm == _L2 else value
        if norm == _LENGTH:
            total = windows.ends[window] - windows.starts[window]
        if norm != _NONE and total > 0:
            scale = np.float32(1 / (total if norm == _L1 else math.sqrt(total)))
            for entry in range(rows.first[window], rows.first[window + 1]):
                rows.values[entry] *= scale
