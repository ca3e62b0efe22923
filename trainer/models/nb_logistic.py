"""Logistic regression on terms scaled by their naive Bayes log-count ratios.

After Wang and Manning (2012). A term that points clearly to one side is penalised less. That helps
most where abusive rows are few. The scaling folds into the weights, so the model stays linear.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from upstander.trainer.models.interface import Probabilities, link


@dataclass(eq=False, repr=False)
class NbLogisticRegression(BaseEstimator):  # type: ignore[misc]
    """`power` scales terms by their ratios, and `blend` adds the ratios to the fitted weights.

    With both at 0, this is plain one-against-rest regression.
    """

    C: float = 1.5
    power: float = 0.5
    blend: float = 0.5
    random_state: int = 0

    def fit(
        self, matrix: csr_matrix, labels: NDArray[Any], sample_weight: NDArray[Any] | None = None
    ) -> Self:
        classes = np.unique(labels)
        members = labels[:, None] == (classes if len(classes) > 2 else classes[1:])
        ratios = log_count_ratios(matrix, members).T
        self.coef_, self.intercept_ = np.empty(ratios.shape), np.empty(len(ratios))
        for place, of_class in enumerate(ratios):
            scales = np.nan_to_num(abs(of_class) ** self.power, nan=1)
            scaled = (matrix.data * scales[matrix.indices], matrix.indices, matrix.indptr)
            fitted = LogisticRegression(
                C=self.C, solver="liblinear", dual=True, tol=0.1, random_state=self.random_state
            ).fit(csr_matrix(scaled, matrix.shape), members[:, place], sample_weight)
            [weights], [self.intercept_[place]] = fitted.coef_, fitted.intercept_
            blended = self.blend * np.abs(weights).mean() * np.nan_to_num(of_class)
            self.coef_[place] = weights * scales + blended
        return self

    def predict_proba(self, matrix: csr_matrix) -> Probabilities:
        logits = matrix @ self.coef_.T + self.intercept_
        return link(logits if len(self.coef_) > 1 else logits * [0, 1], "softmax")


def log_count_ratios(matrix: csr_matrix, members: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Inputs by classes, from `members` as rows by classes. An input that is no count gets NaN."""
    present = (matrix > 0).T
    inside, outside = (present @ rows.astype(np.float64) + 1 for rows in (members, ~members))
    ratios = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
    ratios[matrix.indices[matrix.data < 0]] = np.nan
    return np.asarray(ratios)
