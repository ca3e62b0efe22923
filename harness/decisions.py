"""Decisions from made-up scores, where no model is needed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upstander.scoring.deciding import decide


@dataclass(frozen=True)
class OneClassBatch:
    """A `DecidedBatch` of a model with one class."""

    classes: tuple[str]
    thresholds: Mapping[str, float]
    scores: NDArray[np.float64]
    over: NDArray[np.bool_]

    @classmethod
    def of(cls, scores: ArrayLike, threshold: float = 0.5, name: str = "abusive") -> Self:
        column, thresholds = np.array(scores, dtype=float)[:, None], {name: threshold}
        return cls((name,), thresholds, column, decide(column, [name], thresholds))

    @property
    def flagged(self) -> NDArray[np.bool_]:
        return self.over[:, 0]
