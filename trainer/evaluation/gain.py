"""Whether a new model is better than its base, on rows that neither was fitted on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.bootstrap import paired_interval
from upstander.measuring.figures import average_precision, roc_auc
from upstander.trainer.evaluation.results import Outcomes

_OF_RANKING = {"average_precision": average_precision, "roc_auc": roc_auc}
_OF_FLAGS = ("f1", "precision", "recall", "false_alarm_rate")
_DECIDING = ("average_precision", "f1")


@dataclass(frozen=True)
class Difference:
    base: float | None
    new: float | None
    interval: tuple[float, float] | None  # of 95%, for the new figure less the base's


@dataclass(frozen=True)
class Gain:
    figures: dict[str, Difference]

    @property
    def verdict(self) -> Literal["better", "worse", "mixed", "unclear"]:
        intervals = list(filter(None, (self.figures[name].interval for name in _DECIDING)))
        rose, fell = any(low > 0 for low, _ in intervals), any(high < 0 for _, high in intervals)
        if rose:
            return "mixed" if fell else "better"
        return "worse" if fell else "unclear"


def gain_over(base: Outcomes, new: Outcomes, seed: int) -> Gain:
    figures = {}
    for name in (*_OF_RANKING, *_OF_FLAGS):
        before, after = partial(_figure, name, base), partial(_figure, name, new)
        interval = paired_interval(before, after, new.weights, seed)
        figures[name] = Difference(before(new.weights), after(new.weights), interval)
    return Gain(figures)


def _figure(name: str, outcomes: Outcomes, weights: NDArray[np.float64]) -> float | None:
    if name in _OF_RANKING:
        return _OF_RANKING[name](outcomes.truth, outcomes.scores, weights)
    value: float | None = getattr(replace(outcomes, weights=weights).confusion, name)
    return value
