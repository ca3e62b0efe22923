"""Cleaning and stacking a whole file's rows, with little memory beyond that of the result."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from upstander.schemas.cleaning import Cleaning
from upstander.text.cleaning import Words, clean

_ROWS_AT_ONCE = 4096


def runs_of(rows: int) -> Iterator[slice]:
    """At least one."""
    return (slice(at, at + _ROWS_AT_ONCE) for at in range(0, max(rows, 1), _ROWS_AT_ONCE))


def clean_in_parts(texts: Sequence[str], cleaning: Cleaning) -> Words:
    """As `clean`, whose working arrays are several times the size of its result."""

    def parts() -> Iterator[dict[str, NDArray[Any]]]:
        letters = 0
        for run in runs_of(len(texts)):
            words = clean(texts[run], cleaning)
            yield vars(words) | {
                "spellings": words.spellings + letters,
                "first": np.diff(words.first),
            }
            letters += len(words.letters)

    whole = _concatenated(parts())
    whole["first"] = _starts(whole["first"])
    return Words(**whole)


def stacked(parts: Iterable[csr_matrix], width: int) -> csr_matrix:
    whole = _concatenated(
        {"values": part.data, "columns": part.indices, "lengths": np.diff(part.indptr)}
        for part in parts
    )
    arrays = whole["values"], whole["columns"], _starts(whole["lengths"])
    return csr_matrix(arrays, (len(whole["lengths"]), width))


def _concatenated(parts: Iterable[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    """Each array grows in place. `np.concatenate` would hold every part beside the whole."""
    grown: defaultdict[str, bytearray] = defaultdict(bytearray)
    firsts: dict[str, NDArray[Any]] = {}
    for part in parts:
        firsts = firsts or part
        for name, array in part.items():
            grown[name] += np.asarray(array, firsts[name].dtype).tobytes()
    return {
        name: np.frombuffer(grown[name], first.dtype).reshape(-1, *first.shape[1:])
        for name, first in firsts.items()
    }


def _starts(lengths: NDArray[Any]) -> NDArray[np.int64]:
    return np.append(0, lengths.cumsum(dtype=np.int64))
