"""What every kind of model is trained on, and what its training returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import expit, softmax

from upstander.schemas.card import Output
from upstander.scoring.bundles.bundle import Dense, Trees

Probabilities: TypeAlias = NDArray[np.float64]  # rows x outputs


@dataclass(frozen=True)
class TrainingSet:
    """Rows to fit on. A network picks its best epoch on `validation`, which it is not fitted on."""

    matrix: csr_matrix
    truth: NDArray[np.bool_]  # rows x classes
    strata: NDArray[np.intp]  # the row's class, or the number of classes if it is harmless
    weights: NDArray[np.float64] | None
    output: Output
    validation: "TrainingSet | None" = None

    @property
    def outputs(self) -> int:
        return int(self.truth.shape[1]) + (self.output == "softmax")

    def row_weights(self, *, balanced: bool) -> NDArray[np.float64]:
        """Weights with a mean of 1. If `balanced`, every class weighs the same in all."""
        weights = np.ones(len(self.strata)) if self.weights is None else self.weights
        if balanced:
            weights = weights / np.bincount(self.strata, weights)[self.strata]
        return np.asarray(weights / weights.mean())


@dataclass(frozen=True)
class FittedEstimator:
    """`predict_proba` calls the fitting library. `head` is None if no bundle can hold it."""

    predict_proba: Callable[[csr_matrix], Probabilities]
    head: Dense | Trees | None


def link(logits: NDArray[np.float64], output: Output) -> Probabilities:
    return np.asarray(softmax(logits, axis=1) if output == "softmax" else expit(logits))
