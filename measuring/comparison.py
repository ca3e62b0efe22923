"""Whether one recipe really beats another, given their figures on the same folds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class PairTest:
    """The tests of one pair of recipes. Both p-values have Holm's correction."""

    better: str
    worse: str
    difference: float
    cohens_d: float
    wilcoxon_p: float
    corrected_t_p: float

    @property
    def differ(self) -> bool:
        """Only the corrected t-test decides: Wilcoxon's wrongly assumes independent folds."""
        return self.corrected_t_p < SIGNIFICANCE


@dataclass(frozen=True)
class Ranking:
    best_first: list[str]
    friedman_p: float | None
    pairs: list[PairTest]

    def tied_with(self, name: str) -> list[str]:
        """The recipes, best first, that are not shown to be worse than this one."""
        beaten = {pair.worse for pair in self.pairs if pair.better == name and pair.differ}
        return [other for other in self.best_first if other not in beaten]


def rank(figures: Mapping[str, ArrayLike], test_to_train: float) -> Ranking:
    """Test every pair. Higher is better, and `test_to_train` is the ratio of a fold's sizes."""
    folds = {name: np.asarray(values, dtype=float) for name, values in figures.items()}
    order = sorted(folds, key=lambda name: -folds[name].mean())
    gaps = {
        (better, worse): folds[better] - folds[worse] for better, worse in combinations(order, 2)
    }
    wilcoxon = holm([stats.wilcoxon(gap).pvalue if gap.any() else 1.0 for gap in gaps.values()])
    corrected = holm([corrected_t_test(gap, test_to_train) for gap in gaps.values()])
    pairs = [
        PairTest(*names, float(gap.mean()), _cohens_d(gap), wilcoxon_p, corrected_p)
        for (names, gap), wilcoxon_p, corrected_p in zip(
            gaps.items(), wilcoxon, corrected, strict=True
        )
    ]
    comparable = len(order) > 2 and any(gap.any() for gap in gaps.values())
    friedman = float(stats.friedmanchisquare(*folds.values()).pvalue) if comparable else None
    return Ranking(order, friedman, pairs)


def corrected_t_test(gaps: NDArray[np.float64], test_to_train: float) -> float:
    """The two-sided p-value of Nadeau and Bengio (2003), which allows for shared training rows."""
    t = _cohens_d(gaps) / math.sqrt(1 / len(gaps) + test_to_train)
    return float(2 * stats.t.sf(abs(t), len(gaps) - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """
    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in stepped[np.argsort(order)]]


def _cohens_d(gaps: NDArray[np.float64]) -> float:
    mean, deviation = float(gaps.mean()), float(gaps.std(ddof=1))
    if deviation == 0:
        return math.copysign(math.inf, mean) if mean else 0.0
    return mean / deviation
