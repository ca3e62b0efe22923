"""Error figures from labelled posts. A figure with nothing to divide by is None, never 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import add
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upstander.schemas.classes import is_abuse

Figure: TypeAlias = Callable[[NDArray[np.float64]], float | None]  # of the rows, so weighted

_DRAWS = 400


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True)
class ConfusionMatrix:
    """
    >>> ConfusionMatrix.of(abusive=[1, 1, 0, 0, 0], flagged=[1, 0, 1, 0, 0]).recall
    0.5
    """

    true_positives: float = 0
    false_positives: float = 0
    false_negatives: float = 0
    true_negatives: float = 0

    @classmethod
    def of(cls, abusive: ArrayLike, flagged: ArrayLike, weights: ArrayLike | None = None) -> Self:
        cells = 2 * np.asarray(flagged, dtype=bool) + np.asarray(abusive, dtype=bool)
        counts = np.bincount(cells, None if weights is None else np.asarray(weights), minlength=4)
        true_negatives, false_negatives, false_positives, true_positives = counts.tolist()
        return cls(true_positives, false_positives, false_negatives, true_negatives)

    def __add__(self, other: "ConfusionMatrix") -> "ConfusionMatrix":
        return ConfusionMatrix(*map(add, vars(self).values(), vars(other).values()))

    @property
    def abusive(self) -> float:
        return self.true_positives + self.false_negatives

    @property
    def harmless(self) -> float:
        return self.false_positives + self.true_negatives

    @property
    def flagged(self) -> float:
        return self.true_positives + self.false_positives

    @property
    def posts(self) -> float:
        return self.abusive + self.harmless

    @property
    def precision(self) -> float | None:
        return ratio(self.true_positives, self.flagged)

    @property
    def overturn_rate(self) -> float | None:
        return ratio(self.false_positives, self.flagged)

    @property
    def recall(self) -> float | None:
        return ratio(self.true_positives, self.abusive)

    @property
    def false_alarm_rate(self) -> float | None:
        return ratio(self.false_positives, self.harmless)

    @property
    def prevalence(self) -> float | None:
        return ratio(self.abusive, self.posts)

    @property
    def flag_rate(self) -> float | None:
        return ratio(self.flagged, self.posts)

    @property
    def accuracy(self) -> float | None:
        return ratio(self.true_positives + self.true_negatives, self.posts)

    @property
    def f1(self) -> float | None:
        return ratio(2 * self.true_positives, self.abusive + self.flagged)


@dataclass(frozen=True)
class ThresholdSweep:
    """The counts at every distinct threshold, from flagging nothing to flagging everything."""

    thresholds: NDArray[np.float64]
    true_positives: NDArray[np.float64]
    false_positives: NDArray[np.float64]

    @classmethod
    def of(cls, abusive: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> Self:
        truth = np.asarray(abusive, dtype=bool)
        weight = np.ones(len(truth)) if weights is None else np.asarray(weights, dtype=float)
        negated, step = np.unique(-np.asarray(scores, dtype=float), return_inverse=True)
        levels = -negated
        # A threshold lies halfway between neighbouring scores, and strictly above the lower one.
        above = np.concatenate([[1.0], levels])[:-1]
        between = np.maximum((above + levels) / 2, np.nextafter(levels, np.inf))
        return cls(
            np.concatenate([between, levels[-1:] if len(levels) else [1.0]]),
            np.cumsum(np.bincount(step + 1, weight * truth, minlength=1), dtype=float),
            np.cumsum(np.bincount(step + 1, weight * ~truth, minlength=1), dtype=float),
        )

    @property
    def abusive(self) -> float:
        return float(self.true_positives[-1])

    @property
    def harmless(self) -> float:
        return float(self.false_positives[-1])

    def roc_auc(self) -> float | None:
        area = float(np.trapezoid(self.true_positives, self.false_positives))
        return ratio(area, self.abusive * self.harmless)

    def average_precision(self) -> float | None:
        """As scikit-learn defines it. A bootstrap calls this too often to pay for its checks."""
        if not self.abusive or not self.harmless:
            return None
        gains = np.diff(self.true_positives, prepend=0)
        found, false = self.true_positives[gains > 0], self.false_positives[gains > 0]
        return float(np.average(found / (found + false), weights=gains[gains > 0]))

    def recall_at(self, false_alarm_rate: float) -> float | None:
        """The best recall of any threshold that keeps these posts within the false-alarm rate."""
        if not self.abusive or not self.harmless:
            return None
        within = self.false_positives / self.harmless <= false_alarm_rate
        return float(self.true_positives[within][-1] / self.abusive)


def roc_auc(
    abusive: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
) -> float | None:
    return ThresholdSweep.of(abusive, scores, weights).roc_auc()


def average_precision(
    abusive: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
) -> float | None:
    return ThresholdSweep.of(abusive, scores, weights).average_precision()


def recall_at(
    abusive: ArrayLike, scores: ArrayLike, false_alarm_rate: float, weights: ArrayLike | None = None
) -> float | None:
    return ThresholdSweep.of(abusive, scores, weights).recall_at(false_alarm_rate)


def any_abuse(marks: NDArray[np.bool_], classes: Sequence[str]) -> NDArray[np.bool_]:
    """From flags or labels, as posts by classes: whether each post has one that is abuse."""
    return np.asarray(marks[:, list(map(is_abuse, classes))].any(axis=1))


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
