"""Finding input columns that leak the label, such as the answers that it was computed from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from upstander.scoring.features.columns import column_matrix
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.data.splits import stratified_folds
from upstander.trainer.features.inputs import fit_columns
from upstander.trainer.recipes.recipe import Columns

NEARLY_PERFECT = 0.97
_MAX_ROWS = 20_000
_MIN_OF_EACH = 10


def leaking_columns(data: Dataset, names: Sequence[str]) -> list[str]:
    """The columns that predict the label almost perfectly, alone or together."""
    data = data.take(np.random.default_rng(0).permutation(len(data))[:_MAX_ROWS])
    columns = fit_columns(Columns(use=tuple(names), scaling="none", impute="median"), data.features)
    matrix = column_matrix(columns, data.features)
    if not matrix.size or np.bincount(data.abusive, minlength=2).min() < _MIN_OF_EACH:
        return []
    leaking = _by_a_rule(matrix, data.abusive)
    if not leaking.any():
        leaking = _by_a_tree(matrix, data)
    owners = np.array([column.name for column in columns for _ in column.inputs])
    return list(dict.fromkeys(owners[leaking].tolist()))


def _by_a_rule(matrix: NDArray[np.float32], abusive: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Inputs of a rule "any of these is out of the harmless range" that finds nearly all abuse.

    A tree misses such a rule in a small survey, where each answer is the cause in only a few rows.
    """
    harmless = matrix[~abusive]
    beyond = (matrix[abusive] > harmless.max(axis=0)) | (matrix[abusive] < harmless.min(axis=0))
    by_chance = 2 / (len(harmless) + 1)  # that a row is beyond the range of one innocent input
    if beyond.any(axis=1).mean() < NEARLY_PERFECT or by_chance * matrix.shape[1] > 1:
        return np.zeros(matrix.shape[1], bool)
    sole_cause = beyond[beyond.sum(axis=1) == 1].any(axis=0)
    few_answers = np.array([len(np.unique(values)) <= 10 for values in matrix.T])
    often = beyond.sum(axis=0) > 2 + 5 * by_chance * len(beyond)
    return np.asarray(sole_cause | often | (few_answers & beyond.any(axis=0)))


def _by_a_tree(matrix: NDArray[np.float32], data: Dataset) -> NDArray[np.bool_]:
    tree = DecisionTreeClassifier(class_weight="balanced", random_state=0)
    abusive = data.abusive
    predicted = np.zeros(len(data), bool)
    for rest, held in stratified_folds(data, 5, seed=0):
        if len(held) and len(rest):
            predicted[held] = tree.fit(matrix[rest], abusive[rest]).predict(matrix[held])
    if balanced_accuracy_score(abusive, predicted) < NEARLY_PERFECT:
        return np.zeros(matrix.shape[1], bool)
    return np.asarray(tree.fit(matrix, abusive).feature_importances_ >= 0.005)
