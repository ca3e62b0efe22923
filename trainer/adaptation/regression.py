"""Softmax regression that starts from a base model's logits, and learns what they get wrong.

scikit-learn has no offsets and no penalty for each input, so the loss is written here.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import log_softmax

from upstander.trainer.models.nb_logistic import log_count_ratios

# The variances of the weights' priors. A term's is `variance` times its log-count ratio.
_OF_BASE_LOGITS = 0.003  # times `variance`
_OF_SLOPE = 0.05
_OF_BIAS = 5.0
_SOLVER = {"maxiter": 100, "ftol": 1e-4, "maxcor": 5}


@dataclass(frozen=True)
class Examples:
    """Rows to fit on. `truth` is rows by classes, and each row is in one class at most."""

    matrix: csr_matrix
    base_logits: NDArray[np.float64]
    truth: NDArray[np.bool_]
    weights: NDArray[np.float64]
    file_rows: int  # the rest are rehearsed sentences

    @property
    def outcomes(self) -> NDArray[np.bool_]:
        """`truth`, with a last column for the rows in no class."""
        return np.column_stack([self.truth, ~self.truth.any(axis=1)])


@dataclass(frozen=True)
class Weights:
    """Weights with a column for each class, which give its log odds against being in no class."""

    of_inputs: NDArray[np.float64]
    of_base_logits: NDArray[np.float64]
    bias: NDArray[np.float64]

    def towards(self, end: "Weights", share: float) -> "Weights":
        pairs = zip(vars(self).values(), vars(end).values(), strict=True)
        return Weights(*(first + share * (last - first) for first, last in pairs))

    def copying(self, output: int) -> "Weights":
        """Weights of the same shape, which give the logit of this output of the base."""
        chosen = np.zeros_like(self.of_base_logits)
        chosen[output] = 1
        return Weights(np.zeros_like(self.of_inputs), chosen, np.zeros_like(self.bias))

    def losses(self, examples: Examples) -> NDArray[np.float64]:
        """Each row's weighted log loss."""
        logits = examples.matrix @ self.of_inputs + examples.base_logits @ self.of_base_logits
        logs = log_softmax(np.pad(logits + self.bias, ((0, 0), (0, 1))), axis=1)
        return np.asarray(-logs[examples.outcomes] * examples.weights)


def fit_weights(examples: Examples, start: int, variance: float) -> Weights:
    """Fit every class from the base's output `start`, which is only scaled if `variance` is 0."""
    outcomes, weights = examples.outcomes, examples.weights[:, None].copy()
    if not variance:  # with no terms to tell them by, the sentences would only bend the scale
        weights[examples.file_rows :] = 0
    matrix = examples.matrix if variance else examples.matrix[:, :0]
    real = slice(examples.file_rows)
    width, centre = matrix.shape[1], examples.base_logits[real].mean(axis=0)
    centred = examples.base_logits - centre
    dense = np.column_stack([centred, np.ones(len(centred))])
    offsets = np.outer(examples.base_logits[:, start], [1] * examples.truth.shape[1] + [0])

    # The solver works on weights over their priors' deviations, which all have the same penalty.
    variances = np.full((dense.shape[1], outcomes.shape[1]), variance * _OF_BASE_LOGITS)
    variances[start], variances[-1] = _OF_SLOPE, _OF_BIAS
    ratios = np.nan_to_num(np.abs(log_count_ratios(matrix[real], outcomes[real])), nan=1)
    deviations = np.sqrt(np.vstack([variance * ratios, variances]))

    def loss_and_gradient(scaled: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        fitted = scaled.reshape(deviations.shape) * deviations
        logs = log_softmax(
            offsets + matrix @ np.float32(fitted[:width]) + dense @ fitted[width:], axis=1
        )
        errors = (np.exp(logs) - outcomes) * weights
        gradient = np.vstack([matrix.T @ np.float32(errors), dense.T @ errors]) * deviations
        return -(logs * weights)[outcomes].sum() + scaled @ scaled / 2, gradient.ravel() + scaled

    zeros = np.zeros(deviations.size)
    solved = minimize(loss_and_gradient, zeros, jac=True, method="L-BFGS-B", options=_SOLVER).x
    fitted = solved.reshape(deviations.shape) * deviations
    fitted = fitted[:, :-1] - fitted[:, -1:]
    of_inputs = (
        fitted[:width] if variance else np.zeros((examples.matrix.shape[1], fitted.shape[1]))
    )
    of_base_logits, bias = fitted[width:-1], fitted[-1] - centre @ fitted[width:-1]
    of_base_logits[start] += 1
    return Weights(of_inputs, of_base_logits, bias)
