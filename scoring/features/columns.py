"""A post's `features` as inputs of a model. No value can make this raise."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.columns import CategoryColumn, Column, NumberColumn
from upstander.schemas.post import Features, FeatureValue

TRUTH = {"yes": 1.0, "true": 1.0, "y": 1.0, "no": 0.0, "false": 0.0, "n": 0.0}
_LARGEST_INPUT = 1e15  # keeps float32 sums finite


def column_matrix(
    columns: Sequence[Column], features: Sequence[Features | None]
) -> NDArray[np.float32]:
    """One row for each post, and one column for each of the columns' `inputs`."""
    if not columns:
        return np.empty((len(features), 0), np.float32)
    parts = []
    for column in columns:
        values = [row.get(column.name) if row else None for row in features]
        if isinstance(column, NumberColumn):
            parts.append(_scaled(column, values)[:, None])
        else:
            parts.append(_one_hot(column, values))
    return np.hstack(parts, dtype=np.float32)


def as_numbers(values: Sequence[FeatureValue], *, log: bool = False) -> NDArray[np.float64]:
    """The values as floats, with NaN for those that are missing or no number."""
    numbers = np.array([_as_number(value) for value in values], dtype=np.float64)
    return np.sign(numbers) * np.log1p(np.abs(numbers)) if log else numbers


def as_category(value: FeatureValue) -> str | None:
    """One spelling for a value, whether it came from a file's cell or from JSON."""
    if value is None:
        return None
    number = _as_number(value)
    return str(value).strip().casefold() if math.isnan(number) else f"{number:.15g}"


def _as_number(value: FeatureValue) -> float:
    if value is None:
        return math.nan
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return TRUTH.get(str(value).strip().casefold(), math.nan)
    return number if math.isfinite(number) else math.nan


def _scaled(column: NumberColumn, values: Sequence[FeatureValue]) -> NDArray[np.float64]:
    numbers = np.nan_to_num(as_numbers(values, log=column.log), nan=column.fill)
    with np.errstate(over="ignore"):
        return np.clip((numbers - column.centre) / column.scale, -_LARGEST_INPUT, _LARGEST_INPUT)


def _one_hot(column: CategoryColumn, values: Sequence[FeatureValue]) -> NDArray[np.float64]:
    places: dict[str | None, int] = {value: place for place, value in enumerate(column.values)}
    found = np.array([places.get(as_category(value), -1) for value in values], dtype=np.intp)
    return np.equal.outer(found, np.arange(len(column.values))).astype(np.float64)
