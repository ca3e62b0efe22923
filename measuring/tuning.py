"""A labelled sample of one model's scores, and what each choice of thresholds does to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.figures import ConfusionMatrix
from upstander.measuring.thresholds import ALL, Target, ThresholdChoice, choose_thresholds, outcomes


@dataclass(frozen=True)
class Sample:
    """`scores` and `truth` are posts by classes. A uniform sample has no `weights`."""

    classes: Sequence[str]
    scores: NDArray[np.float64]
    truth: NDArray[np.bool_]
    abusive: NDArray[np.bool_]
    weights: NDArray[np.float64] | None

    @classmethod
    def of(
        cls,
        classes: Sequence[str],
        scores: NDArray[np.float64],
        labels: Sequence[Sequence[str]],
        weights: Sequence[float] | None,
    ) -> Self:
        """A model with one class means by it all abuse, whatever the labels call that."""
        abusive = np.array([bool(label) for label in labels])
        named = [{name.casefold() for name in label} for label in labels]
        truth = np.array([[name.casefold() in label for name in classes] for label in named])
        truth = abusive[:, None] if len(classes) == 1 else truth
        return cls(classes, scores, truth, abusive, None if weights is None else np.array(weights))

    @property
    def names_classes(self) -> bool:
        """Whether the labels say which class is in a post, and not only that it is abusive."""
        return bool(self.truth.any(axis=1).sum() >= self.abusive.sum() / 2)

    def choose(self, target: Target, classes: Sequence[str]) -> ThresholdChoice:
        """Thresholds for these classes."""
        columns = [self.classes.index(name) for name in classes]
        return choose_thresholds(
            target,
            classes,
            self.scores[:, columns],
            self.truth[:, columns],
            abusive=self.abusive,
            weights=self.weights,
        )

    def outcomes(
        self, thresholds: Mapping[str, float], base_rate: float | None
    ) -> dict[str, ConfusionMatrix]:
        """For `ALL` and each class that the labels name, on traffic with this base rate."""
        weights = np.ones(len(self.abusive)) if self.weights is None else self.weights
        own = float(np.average(self.abusive, weights=weights))
        if base_rate is not None and 0 < own < 1:
            weights = weights * np.where(self.abusive, base_rate / own, (1 - base_rate) / (1 - own))
        found = outcomes(thresholds, self.classes, self.scores, self.truth, self.abusive, weights)
        return found if self.names_classes else {ALL: found[ALL]}
