"""An interval for the difference between two models that were judged on the same rows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Figure: TypeAlias = Callable[[NDArray[np.float64]], float | None]  # of the rows, so weighted

_DRAWS = 400


def paired_interval(
    before: Figure, after: Figure, weights: NDArray[np.float64], seed: int, level: float = 0.95
) -> tuple[float, float] | None:
    """A Poisson bootstrap of `after - before`. None where too many draws have no such figure.

    >>> old, new = np.arange(100) < 50, np.arange(100) < 70
    >>> means = [lambda w, rows=rows: np.average(rows, weights=w) for rows in (old, new)]
    >>> [round(end, 1) for end in paired_interval(*means, np.ones(100), seed=0)]
    [0.1, 0.3]
    """
    random, differences = np.random.default_rng(seed), []
    for _ in range(_DRAWS):
        drawn = weights * random.poisson(size=len(weights))
        if (old := before(drawn)) is not None and (new := after(drawn)) is not None:
            differences.append(new - old)
    if len(differences) < level * _DRAWS:
        return None
    low, high = np.quantile(differences, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return low, high
