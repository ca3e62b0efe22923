"""Decisions from made-up scores, where no model is needed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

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

    @property
    def post_thresholds(self) -> NDArray[np.float64]:
        return np.full_like(self.scores, self.thresholds[self.classes[0]])

    def predictions(self, rows: Iterable[int]) -> Iterator[dict[str, Any]]:
        (name,) = self.classes
        for row in rows:
            classes, scores = [name] * bool(self.over[row, 0]), {name: self.scores.item(row, 0)}
            yield {"classes": classes, "scores": scores, "thresholds": self.thresholds}
