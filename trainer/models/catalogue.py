"""Every model that a recipe can name, which `KINDS` lists, and how each kind is fitted.

Most have scikit-learn's interface, and their layers or trees are copied into a bundle's arrays.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.sparse import csr_matrix

from upstander.schemas.card import Output
from upstander.schemas.errors import UpstanderError, import_extra
from upstander.scoring.bundles.bundle import Dense, Trees
from upstander.trainer.jobs import ProgressCallback
from upstander.trainer.models.interface import FittedEstimator, Probabilities, TrainingSet, link
from upstander.trainer.models.network_settings import FUSION, ONE_STAGE, SHALLOW, NetworkSettings
from upstander.trainer.models.tree_arrays import (
    Tree,
    adaboost_trees,
    as_head,
    averaged_trees,
    lightgbm_trees,
    xgboost_trees,
)

_MAX_DENSE_CELLS = 200_000_000
_Settings: TypeAlias = Mapping[str, Any]
Layers: TypeAlias = list[tuple[NDArray[Any], NDArray[Any]]]


@dataclass(frozen=True)
class EstimatorKind:
    """A library's classifier. `layers` or `trees` copies a fitted one into a bundle's arrays."""

    path: str
    defaults: _Settings = field(default_factory=dict)
    layers: Callable[[Any], Layers] | None = None
    trees: Callable[[Any], list[Tree]] | None = None
    takes_weights: bool = True
    by_margin: bool = False  # it has no predict_proba, so its margins are used as logits
    counts_only: bool = False
    dense_only: bool = False
    needs_validation_set = False

    @property
    def servable(self) -> bool:
        return bool(self.layers or self.trees)

    @property
    def grows_trees(self) -> bool:
        return self.trees is not None

    def check(self, settings: _Settings) -> None:
        """Raise ValueError for a setting that the model doesn't have."""
        known = self._estimator({}, seed=0).get_params()
        for key in settings.keys() - known.keys():
            close = "".join(f", but has {name!r}" for name in get_close_matches(key, known, 1))
            raise ValueError(f"{self.path} has no setting {key!r}{close}")

    def fit(
        self, settings: _Settings, training_set: TrainingSet, seed: int, progress: ProgressCallback
    ) -> FittedEstimator:
        """Fit one estimator for classes that exclude each other, or else one for each class."""
        self._refuse_what_cannot_fit(training_set)
        output = training_set.output  # so that the function below doesn't keep the whole matrix
        labellings = [training_set.strata] if output == "softmax" else list(training_set.truth.T)
        fitted = [self._fit(settings, training_set, labels, seed) for labels in labellings]

        def probabilities(matrix: csr_matrix) -> Probabilities:
            return np.hstack([self._probabilities(model, matrix, output) for model in fitted])

        head: Dense | Trees | None = None
        if self.layers:
            head = Dense(_side_by_side(list(map(self.layers, fitted))), output)
        elif self.trees:
            ensembles = list(map(self.trees, fitted))
            head = as_head(ensembles, training_set, averaged=self.trees is averaged_trees)
        return FittedEstimator(probabilities, head)

    def _estimator(self, settings: _Settings, seed: int) -> Any:
        module, _, name = self.path.rpartition(".")
        estimator = getattr(import_extra(module, "recipes"), name)(**self.defaults)
        seeded = {"random_state": seed} if "random_state" in estimator.get_params() else {}
        return estimator.set_params(**seeded | dict(settings))

    def _refuse_what_cannot_fit(self, training_set: TrainingSet) -> None:
        rows, width = training_set.matrix.shape
        if training_set.weights is not None and not self.takes_weights:
            raise UpstanderError(f"{self.path} can't weigh rows; choose another model.")
        if self.counts_only and training_set.matrix.data.min(initial=0) < 0:
            raise UpstanderError(
                'Naive Bayes takes no negative inputs; set columns.scaling = "minmax", '
                "and use no word2vec."
            )
        if self.dense_only and rows * width > _MAX_DENSE_CELLS:
            raise UpstanderError(
                f"{self.path} can't hold {rows:,} rows of {width:,} inputs; "
                f"add a [selection] that keeps at most {_MAX_DENSE_CELLS // rows:,}."
            )

    def _fit(
        self, settings: _Settings, training_set: TrainingSet, labels: NDArray[Any], seed: int
    ) -> Any:
        weights = {} if training_set.weights is None else {"sample_weight": training_set.weights}
        try:
            # A solver that stops at its limit has still learned, and held-out figures judge it.
            with warnings.catch_warnings(action="ignore"):
                estimator = self._estimator(settings, seed)
                estimator.fit(self._inputs(training_set.matrix), labels.astype(int), **weights)
                self._probabilities(estimator, training_set.matrix[:1], training_set.output)
        except Exception as error:  # each library has its own class for a bad setting
            reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            raise UpstanderError(f"{self.path} can't be fitted as set: {reason}.") from error
        return estimator

    def _inputs(self, matrix: csr_matrix) -> Any:
        return matrix.toarray().astype(np.float64) if self.dense_only else matrix

    def _probabilities(self, estimator: Any, matrix: csr_matrix, output: Output) -> Probabilities:
        if self.by_margin:
            margins = estimator.decision_function(matrix).reshape(matrix.shape[0], -1)
            return link(margins.astype(np.float64), output)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of unnamed inputs
            probabilities = np.asarray(estimator.predict_proba(self._inputs(matrix)), np.float64)
        return probabilities if output == "softmax" else probabilities[:, 1:]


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


def _side_by_side(stacks: Sequence[Layers]) -> Layers:
    """One stack whose outputs are those of several, which share only their inputs."""
    joined = []
    for depth, layers in enumerate(zip(*stacks, strict=True)):
        weights, biases = zip(*layers, strict=True)
        joined.append((block_diag(*weights) if depth else np.hstack(weights), np.hstack(biases)))
    return joined


@dataclass(frozen=True)
class NetworkKind:
    """An MLP in torch, which is imported only to fit one."""

    defaults: _Settings
    servable = takes_weights = True
    needs_validation_set = True  # to pick its best epoch on
    grows_trees = False

    def check(self, settings: _Settings) -> None:
        """Raise ValueError for a setting that the model doesn't have."""
        NetworkSettings(**{**self.defaults, **settings})

    def fit(
        self, settings: _Settings, training_set: TrainingSet, seed: int, progress: ProgressCallback
    ) -> FittedEstimator:
        import_extra("torch", "mlp")
        from upstander.trainer.models.network import fit_network

        checked = NetworkSettings(**{**self.defaults, **settings})
        return fit_network(checked, training_set, seed, progress)


KINDS: dict[str, EstimatorKind | NetworkKind] = {
    "nb-logistic-regression": EstimatorKind(
        "upstander.trainer.models.nb_logistic.NbLogisticRegression", layers=linear_layers
    ),
    "logistic-regression": EstimatorKind(
        "sklearn.linear_model.LogisticRegression", {"max_iter": 300}, layers=linear_layers
    ),
    "sgd": EstimatorKind(
        "sklearn.linear_model.SGDClassifier", layers=linear_layers, by_margin=True
    ),
    "linear-svc": EstimatorKind("sklearn.svm.LinearSVC", layers=linear_layers, by_margin=True),
    "naive-bayes": EstimatorKind(
        "sklearn.naive_bayes.MultinomialNB", layers=naive_bayes_layers, counts_only=True
    ),
    "lda": EstimatorKind(
        "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
        layers=linear_layers,
        takes_weights=False,
        dense_only=True,
    ),
    "mlp": EstimatorKind("sklearn.neural_network.MLPClassifier", layers=mlp_layers),
    "decision-tree": EstimatorKind("sklearn.tree.DecisionTreeClassifier", trees=averaged_trees),
    "random-forest": EstimatorKind("sklearn.ensemble.RandomForestClassifier", trees=averaged_trees),
    "bagging": EstimatorKind("sklearn.ensemble.BaggingClassifier", trees=averaged_trees),
    "adaboost": EstimatorKind("sklearn.ensemble.AdaBoostClassifier", trees=adaboost_trees),
    "xgboost": EstimatorKind("xgboost.XGBClassifier", {"n_jobs": 1}, trees=xgboost_trees),
    "lightgbm": EstimatorKind(
        "lightgbm.LGBMClassifier", {"n_jobs": 1, "verbose": -1}, trees=lightgbm_trees
    ),
    "knn": EstimatorKind("sklearn.neighbors.KNeighborsClassifier", takes_weights=False),
    "svc": EstimatorKind("sklearn.svm.SVC", by_margin=True),
    "fusion-mlp": NetworkKind(FUSION),
    "two-stage-mlp": NetworkKind({}),
    "two-stage-unfrozen": NetworkKind({"freeze": False}),
    "two-stage-unweighted": NetworkKind({"class_weights": False}),
    "two-stage-shallow": NetworkKind(SHALLOW),
    "weighted-mlp": NetworkKind(ONE_STAGE),
    "plain-mlp": NetworkKind(ONE_STAGE | {"class_weights": False}),
    "shallow-plain-mlp": NetworkKind(ONE_STAGE | SHALLOW | {"class_weights": False}),
}
