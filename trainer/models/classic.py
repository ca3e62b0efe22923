"""Classifiers with scikit-learn's interface, whichever library they come from."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from upstander.schemas.errors import UpstanderError, import_extra
from upstander.scoring.bundles.assembly import Dense, Trees
from upstander.trainer.models.layers import Layers, side_by_side
from upstander.trainer.models.lesson import Chances, Learned, Lesson, link
from upstander.trainer.models.tree_arrays import Grove, as_head
from upstander.trainer.progress import Progress

_MOST_DENSE_CELLS = 200_000_000


@dataclass(frozen=True)
class Classic:
    """`layers` or `trees` copies a fitted estimator out of its library."""

    path: str
    defaults: Mapping[str, Any] = field(default_factory=dict)
    layers: Callable[[Any], Layers] | None = None
    trees: Callable[[Any], Grove] | None = None
    takes_weights: bool = True
    by_margin: bool = False  # it gives no chances, so its margins stand for logits
    counts_only: bool = False
    dense_only: bool = False
    watches = False

    @property
    def servable(self) -> bool:
        return bool(self.layers or self.trees)

    @property
    def grows_trees(self) -> bool:
        return self.trees is not None

    def check(self, settings: Mapping[str, Any]) -> None:
        known = self._estimator({}, seed=0).get_params()
        for key in settings.keys() - known.keys():
            close = "".join(f", but has {name!r}" for name in get_close_matches(key, known, 1))
            raise ValueError(f"{self.path} has no setting {key!r}{close}")

    def learn(
        self, settings: Mapping[str, Any], lesson: Lesson, seed: int, progress: Progress
    ) -> Learned:
        """One estimator for classes that exclude each other, or else one for each class."""
        self._refuse_what_cannot_fit(lesson)
        questions = [lesson.strata] if lesson.output == "softmax" else list(lesson.truth.T)
        fitted = [self._fit(settings, lesson, labels.astype(int), seed) for labels in questions]

        def chances(matrix: csr_matrix) -> Chances:
            return np.hstack([self._chances(each, matrix, lesson) for each in fitted])

        head: Dense | Trees | None = None
        if self.layers:
            head = Dense(side_by_side([self.layers(each) for each in fitted]), lesson.output)
        elif self.trees:
            head = as_head([self.trees(each) for each in fitted], lesson)
        return Learned(chances, head)

    def _estimator(self, settings: Mapping[str, Any], seed: int) -> Any:
        module, _, name = self.path.rpartition(".")
        estimator = getattr(import_extra(module, "recipes"), name)(**self.defaults)
        seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
        return estimator.set_params(**seeded | dict(settings))

    def _refuse_what_cannot_fit(self, lesson: Lesson) -> None:
        rows, width = lesson.matrix.shape
        if lesson.weights is not None and not self.takes_weights:
            raise UpstanderError(f"{self.path} can't weigh rows; choose another model.")
        if self.counts_only and lesson.matrix.data.min(initial=0) < 0:
            raise UpstanderError(
                'Naive Bayes takes no negative inputs; set columns.scaling = "minmax", '
                "and use no word2vec."
            )
        if self.dense_only and rows * width > _MOST_DENSE_CELLS:
            raise UpstanderError(
                f"{self.path} can't hold {rows:,} rows of {width:,} inputs; "
                f"add a [selection] that keeps at most {_MOST_DENSE_CELLS // rows:,}."
            )

    def _fit(
        self, settings: Mapping[str, Any], lesson: Lesson, labels: NDArray[Any], seed: int
    ) -> Any:
        weights = {} if lesson.weights is None else {"sample_weight": lesson.weights}
        try:
            # A solver that stops at its limit has still learned, and held-out figures judge it.
            with warnings.catch_warnings(action="ignore"):
                estimator = self._estimator(settings, seed)
                estimator.fit(self._inputs(lesson.matrix), labels, **weights)
                self._chances(estimator, lesson.matrix[:1], lesson)
        except Exception as error:  # each library has its own class for a bad setting
            reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            raise UpstanderError(f"{self.path} can't be fitted as set: {reason}.") from error
        return estimator

    def _inputs(self, matrix: csr_matrix) -> Any:
        return matrix.toarray().astype(np.float64) if self.dense_only else matrix

    def _chances(self, estimator: Any, matrix: csr_matrix, lesson: Lesson) -> Chances:
        if self.by_margin:
            margins = estimator.decision_function(matrix).reshape(matrix.shape[0], -1)
            return link(margins.astype(np.float64), lesson.output)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of unnamed inputs
            chances = np.asarray(estimator.predict_proba(self._inputs(matrix)), np.float64)
        return chances if lesson.output == "softmax" else chances[:, 1:]
