"""The decision step: the only place where a post's score is compared with a threshold.

Flags, audits, incidents, tuning and reports all read its result.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray


def decide(
    scores: NDArray[np.floating],
    classes: Sequence[str],
    thresholds: Mapping[str, float] | NDArray[np.float64],
) -> NDArray[np.bool_]:
    """Which classes flag each post, as posts by classes. A class with no threshold flags nothing.

    Where posts' thresholds differ, they are an array with a `threshold_row` for each post.

    >>> decide(np.array([[0.5, 0.9], [0.4, 0.9]]), ["insult", "threat"], {"insult": 0.5}).tolist()
    [[True, False], [False, False]]
    """
    if isinstance(thresholds, Mapping):
        thresholds = threshold_row(classes, thresholds)
    return scores >= thresholds


def threshold_row(classes: Sequence[str], thresholds: Mapping[str, float]) -> NDArray[np.float64]:
    return np.array([thresholds.get(name, np.inf) for name in classes])
