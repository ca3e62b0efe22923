"""Linear models and scikit-learn's MLP as stacks of dense layers."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

Layers: TypeAlias = list[tuple[NDArray[Any], NDArray[Any]]]


def linear_layers(estimator: Any) -> Layers:
    return [(estimator.coef_.T, np.broadcast_to(estimator.intercept_, len(estimator.coef_)))]


def naive_bayes_layers(estimator: Any) -> Layers:
    """Log odds against the harmless class, which keep more precision in float32."""
    weights, bias = estimator.feature_log_prob_.T, estimator.class_log_prior_
    if len(bias) == 2:
        return [(np.diff(weights), np.diff(bias))]
    return [(weights - weights[:, -1:], bias - bias[-1])]


def mlp_layers(estimator: Any) -> Layers:
    return list(zip(estimator.coefs_, estimator.intercepts_, strict=True))


def side_by_side(stacks: Sequence[Layers]) -> Layers:
    """One stack whose outputs are those of several, which share only their inputs."""
    joined = []
    for depth, layers in enumerate(zip(*stacks, strict=True)):
        weights, biases = zip(*layers, strict=True)
        joined.append((block_diag(*weights) if depth else np.hstack(weights), np.hstack(biases)))
    return joined
