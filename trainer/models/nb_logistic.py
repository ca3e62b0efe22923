"""Logistic regression on terms scaled by their naive Bayes log-count ratios.

After Wang and Manning (2012). A term that leans clearly one way is penalised less, which is worth
most where abusive rows are few. The scaling folds into the weights, so the model stays linear.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.utils import gen_batches

from upstander.trainer.models.dual_ascent import fit_in_place
from upstander.trainer.models.interface import Probabilities, link

_TOLERANCE = 0.1
_MOST_ROWS_TO_COPY = 50_000  # liblinear's copies of a matrix are three times its size
_ROWS_AT_ONCE = 20_000


class NbLogisticRegression(BaseEstimator):  # type: ignore[misc]
    """`power` scales terms by their ratios, and `blend` adds the ratios to the fitted weights.

    With both at 0, this is plain one-against-rest regression.
    """

    def __init__(
        self,
        C: float = 1.5,  # noqa: N803
        power: float = 0.5,
        blend: float = 0.5,
        random_state: int = 0,
    ) -> None:
        self.C = C
        self.power = power
        self.blend = blend
        self.random_state = random_state

    def fit(
        self, matrix: csr_matrix, labels: NDArray[Any], sample_weight: NDArray[Any] | None = None
    ) -> Self:
        if not self.C > 0:
            raise ValueError("C must be above 0")
        classes = np.unique(labels)
        members = labels[:, None] == (classes if len(classes) > 2 else classes[1:])
        leans = log_count_ratios(matrix, members).T
        scales, ratios = np.nan_to_num(abs(leans) ** self.power, nan=1), np.nan_to_num(leans)
        fitted, self.intercept_ = self._regressions(matrix, scales, members, sample_weight)
        sizes = np.array([[np.abs(own).mean()] for own in fitted])
        self.coef_ = np.ascontiguousarray(fitted * scales + self.blend * sizes * ratios)
        return self

    def predict_proba(self, matrix: csr_matrix) -> Probabilities:
        logits = matrix @ self.coef_.T + self.intercept_
        return link(logits if len(self.coef_) > 1 else logits * [0, 1], "softmax")

    def _regressions(
        self,
        matrix: csr_matrix,
        scales: NDArray[np.float64],
        members: NDArray[np.bool_],
        sample_weight: NDArray[Any] | None,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each class's weights and bias. The two solvers minimise the same loss."""
        rows, seed = matrix.shape[0], self.random_state
        if rows > _MOST_ROWS_TO_COPY:
            costs = self.C * (np.ones(rows) if sample_weight is None else sample_weight)
            return fit_in_place(matrix, scales, members, costs, _TOLERANCE, seed)
        weights, biases = [], []
        for inside, own_scales in zip(members.T, scales, strict=True):
            scaled = (matrix.data * own_scales[matrix.indices], matrix.indices, matrix.indptr)
            regression = LogisticRegression(
                C=self.C, solver="liblinear", dual=True, tol=_TOLERANCE, random_state=seed
            ).fit(csr_matrix(scaled, matrix.shape), inside, sample_weight)
            weights.append(regression.coef_[0])
            biases.append(regression.intercept_[0])
        return np.array(weights), np.array(biases)


def log_count_ratios(matrix: csr_matrix, members: NDArray[np.bool_]) -> NDArray[np.float64]:
    """How far each input leans to each class, from rows by classes. NaN if it is no count."""
    with_all = np.column_stack([members, np.ones(len(members))]).astype(np.float32)
    counts, signed = np.zeros((matrix.shape[1], with_all.shape[1])), []
    for run in gen_batches(len(members), _ROWS_AT_ONCE):
        part = matrix[run]
        present = csr_matrix((part.data > 0, part.indices, part.indptr), part.shape, np.float32)
        counts += present.T @ with_all[run]
        signed.append(np.unique(part.indices[part.data < 0]))
    inside, outside = counts[:, :-1] + 1, counts[:, -1:] - counts[:, :-1] + 1
    ratios = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    ratios[np.concatenate(signed)] = np.nan
    return np.asarray(ratios)
