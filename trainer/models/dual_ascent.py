"""Logistic regression that reads its matrix in place, by stochastic dual coordinate ascent.

After Shalev-Shwartz and Zhang (2013). Each row has an error, which is the chance that the model
gives to its wrong label, and the weights are the rows summed by their errors. A step sets one row's
error to what it would be under the weights that result. All classes share each pass, since
fetching the rows and their weights from memory is most of the work.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import expit
from sklearn.utils import gen_batches

from upstander.text.kernels.compiled import Floats, Indices, between, compiled
from upstander.text.kernels.simd import AHEAD, prefetch

_ROWS_AT_ONCE = 4096
_MOST_PASSES = 100
_DOUBTFUL_SHARE = 0.3
_EXTRA_PASSES = 4  # over the doubtful rows, after each pass over all
_NEWTON_TOLERANCE = 1e-3
_WEIGHT, _SQUARE = 0, 1

_Doubles = NDArray[np.float64]


def fit_in_place(
    matrix: csr_matrix,
    scales: _Doubles,
    members: NDArray[np.bool_],
    costs: _Doubles,
    tolerance: float,
    seed: int,
) -> tuple[_Doubles, _Doubles]:
    """Each class's weights and bias, against the rest, for the columns multiplied by its scales.

    `scales` is classes by columns, `members` is rows by classes, and `costs` is C for each row. It
    stops when every error's logit is within `tolerance` of where the weights put it.
    """
    rows, width = matrix.shape
    # For each column as it stands, and then for the bias: its weights, and its scales squared.
    table = np.zeros((width + 1, 2, len(scales)), np.float32)
    table[:-1, _SQUARE], table[-1, _SQUARE] = scales.T**2, 1
    squares = table[:-1, _SQUARE].copy()
    runs = gen_batches(rows, _ROWS_AT_ONCE)
    norms = 1 + np.vstack([matrix[run].power(2) @ squares for run in runs])
    signed_costs = np.where(members, costs[:, None], -costs[:, None])
    logits = np.full(members.shape, -np.inf)
    random, arrays = np.random.default_rng(seed), (matrix.data, matrix.indices, matrix.indptr)

    def visit(chosen: NDArray[np.bool_]) -> float:
        order = random.permutation(np.flatnonzero(chosen))
        return _visit(order, *arrays, norms, signed_costs, logits, table)

    for _ in range(_MOST_PASSES):
        if visit(costs > 0) < tolerance:
            break
        # Rows near a boundary move each other most, so they need more steps than the rest.
        doubts = (expit(logits) * expit(-logits) * norms).max(axis=1) * costs
        doubtful = doubts > np.quantile(doubts, 1 - _DOUBTFUL_SHARE)
        for _ in range(_EXTRA_PASSES):
            visit(doubtful)
    weights = table[:, _WEIGHT].T.astype(np.float64)
    return weights[:, :-1] / np.where(scales, scales, 1), weights[:, -1]


@compiled
def _visit(
    order: Indices,
    values: Floats,
    columns: NDArray[np.int32],
    first: NDArray[np.int32],
    norms: Floats,
    signed_costs: _Doubles,
    logits: _Doubles,
    table: Floats,
) -> float:
    """Take a step for each row, and give the widest gap that an error's logit had."""
    classes, widest = table.shape[2], 0.0
    scores, steps = np.empty(classes, np.float32), np.empty(classes, np.float32)
    for row in order:
        scores[:] = table[-1, _WEIGHT]
        for entry in between(first[row], first[row + 1]):
            column, value = np.uint32(columns[entry]), values[entry]
            prefetch(table, columns[min(int(np.int64(entry)) + AHEAD, len(columns) - 1)])
            for one in between(0, classes):
                scores[one] += table[column, _WEIGHT, one] * value

        for one in range(classes):
            cost, error = signed_costs[row, one], _chance(logits[row, one])
            margin = np.float64(scores[one] if cost > 0 else -scores[one])
            widest = max(widest, abs(logits[row, one] + margin))
            logits[row, one] = _balanced_logit(margin, error, abs(cost) * norms[row, one])
            steps[one] = cost * (_chance(logits[row, one]) - error)
            table[-1, _WEIGHT, one] += steps[one]

        for entry in between(first[row], first[row + 1]):
            column, value = np.uint32(columns[entry]), values[entry]
            for one in between(0, classes):
                table[column, _WEIGHT, one] += steps[one] * table[column, _SQUARE, one] * value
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
