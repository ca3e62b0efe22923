"""The decision step: the only place where a post's score meets a threshold."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray


def decide(
    scores: NDArray[np.floating], classes: Sequence[str], thresholds: Mapping[str, float]
) -> NDArray[np.bool_]:
    """Which classes flag each post. A class without a threshold flags nothing."""
    return scores >= np.array([thresholds.get(name, np.inf) for name in classes])
