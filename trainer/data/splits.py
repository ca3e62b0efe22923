"""Splitting rows into training and held-out sets. Duplicates are never on both sides."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.thresholds import MIN_SAMPLE_POSTS
from upstander.schemas.errors import UpstanderError
from upstander.trainer.data.dataset import Dataset, RowIndices, numbered

Split: TypeAlias = tuple[RowIndices, RowIndices]  # the rows to fit on, and the rows held out

_ENOUGH_VALIDATION_ROWS = 5000
_ENOUGH_ROWS_TO_CHOOSE_BY = 100_000


def hold_out(data: Dataset, share: float, seed: int) -> Split:
    """Hold out about this share of each class, up to a half, so every class keeps a row to fit."""
    return _split(data, _positions(data.duplicate_ids, data.strata, seed) < share)


def stratified_folds(data: Dataset, folds: int, seed: int) -> Iterator[Split]:
    return _folds(data, _positions(data.duplicate_ids, data.strata, seed), folds)


def validation_splits(data: Dataset, share: float, seed: int) -> list[Split]:
    """As many folds as give enough rows to choose settings by. A huge file gives a sample."""
    rows = np.arange(len(data))
    if len(data) > 2 * _ENOUGH_ROWS_TO_CHOOSE_BY:
        _, sample = hold_out(data, _ENOUGH_ROWS_TO_CHOOSE_BY / len(data), seed)
        rows = sample if data.truth[sample].sum(axis=0).min() >= MIN_SAMPLE_POSTS else rows
    folds = round(1 / share)
    splits = [
        (rows[rest], rows[held])
        for rest, held in stratified_folds(data.take(rows), folds, seed)
        if len(held) and data.take(rows[rest]).absent_class is None
    ]
    if not splits:
        raise UpstanderError("There are too few distinct rows to validate a model on; add rows.")
    return splits[: int(np.ceil(_ENOUGH_VALIDATION_ROWS * folds / len(rows)))]


def grouped_folds(data: Dataset, folds: int, seed: int) -> Iterator[Split]:
    """No group is on both sides. Rows without a group stand alone."""
    units = numbered(group or row for row, group in enumerate(data.groups))
    if units.max() + 1 < folds:
        raise UpstanderError(
            f"The group column has {units.max() + 1} groups, too few for {folds} folds; "
            "lower --folds, or group by another column."
        )
    order = np.random.default_rng(seed).permutation(units.max() + 1)
    return _folds(data, (order[units] + 0.5) / len(order), folds)


def folds_in_time(data: Dataset, folds: int) -> Iterator[Split]:
    """Each fold is judged on the stretch of time that follows all of its training rows."""
    times = np.array([p.created_at.timestamp() if p.created_at else np.nan for p in data.posts])
    if missing := int(np.isnan(times).sum()):
        raise UpstanderError(
            f"{missing:,} of the rows have no time; fill them in, or name the column with "
            "--time-column."
        )
    edges = np.quantile(times, np.linspace(0, 1, folds + 2)[1:-1])
    stretch = np.searchsorted(edges, times)
    return (_split(data, stretch == fold, stretch < fold) for fold in range(1, folds + 1))


def _positions(units: NDArray[np.intp], strata: NDArray[np.intp], seed: int) -> NDArray[np.float64]:
    """Random positions from 0 to 1, spread so that any interval is a stratified sample."""
    _, first_rows, unit_of, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    positions = np.empty(len(sizes))
    for stratum in np.unique(strata):
        members = shuffled[strata[first_rows[shuffled]] == stratum]
        positions[members] = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
    return positions[unit_of]


def _folds(data: Dataset, positions: NDArray[np.float64], folds: int) -> Iterator[Split]:
    return (_split(data, (positions * folds).astype(int) == fold) for fold in range(folds))


def _split(
    data: Dataset, held: NDArray[np.bool_], usable: NDArray[np.bool_] | bool = True
) -> Split:
    unseen = ~np.isin(data.duplicate_ids, data.duplicate_ids[held])
    return np.flatnonzero(usable & unseen), np.flatnonzero(held)
