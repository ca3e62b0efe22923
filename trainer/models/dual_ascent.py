"""Logistic regression that reads its matrix in place, by stochastic dual coordinate ascent.

After Shalev-Shwartz and Zhang (2013). Each row has an error, which is the chance that the model
gives to its wrong label, and the weights are the rows summed by their errors. A step sets one row's
error to what it would be under the weights that result.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from upstander.scoring.kernels.compiled import Floats, Indices, between, compiled

_MOST_PASSES = 100
_NEWTON_TOLERANCE = 1e-3

_Doubles = NDArray[np.float64]


def fit_in_place(
    matrix: csr_matrix,
    scales: _Doubles,
    labels: NDArray[np.bool_],
    costs: _Doubles,
    tolerance: float,
    seed: int,
) -> tuple[_Doubles, float]:
    """The weights and the bias that liblinear finds for the columns multiplied by `scales`.

    `costs` is C for each row. It stops when no error's logit is further than `tolerance` from its
    place.
    """
    rows, width = matrix.shape
    # These weigh the columns as they stand. The last is the bias.
    weights, squares = np.zeros(width + 1), np.append(scales**2, 1.0)
    signed_costs, logits = np.where(labels, costs, -costs), np.full(rows, -np.inf)
    random, arrays = np.random.default_rng(seed), (matrix.data, matrix.indices, matrix.indptr)
    for _ in range(_MOST_PASSES):
        order = random.permutation(np.flatnonzero(costs))
        if _visit(order, *arrays, squares, signed_costs, logits, weights) < tolerance:
            break
    return np.divide(weights[:-1], scales, np.zeros(width), where=scales != 0), float(weights[-1])


@compiled
def _visit(
    order: Indices,
    values: Floats,
    columns: NDArray[np.int32],
    first: NDArray[np.int32],
    squares: _Doubles,
    signed_costs: _Doubles,
    logits: _Doubles,
    weights: _Doubles,
) -> float:
    """Take a step for each row, and give the widest gap between an error's logit and its place."""
    widest = 0.0
    for row in order:
        score, norm = weights[-1], 1.0
        for entry in between(first[row], first[row + 1]):
            column, value = np.uint32(columns[entry]), np.float64(values[entry])
            score += weights[column] * value
            norm += squares[column] * value * value
        cost = signed_costs[row]
        margin = score if cost > 0 else -score
        widest = max(widest, abs(logits[row] + margin))

        error = _chance(logits[row])
        logits[row] = _balanced_logit(margin, error, abs(cost) * norm)
        step = cost * (_chance(logits[row]) - error)
        for entry in between(first[row], first[row + 1]):
            column = np.uint32(columns[entry])
            weights[column] += step * squares[column] * values[entry]
        weights[-1] += step
    return widest


@compiled
def _balanced_logit(margin: float, error: float, leverage: float) -> float:
    """Solve `logit + margin + leverage * (chance(logit) - error) = 0` by Newton's method.

    It starts at 0, where the curve changes its bend, because from there it can't overshoot.
    """
    logit, step = 0.0, math.inf
    while abs(step) > _NEWTON_TOLERANCE * max(1.0, abs(logit)):
        chance = _chance(logit)
        slope = 1 + leverage * chance * (1 - chance)
        step = (logit + margin + leverage * (chance - error)) / slope
        logit -= step
    return logit


@compiled
def _chance(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))
