"""Every model that a recipe can name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from upstander.schemas.errors import import_extra
from upstander.trainer.jobs import ProgressCallback
from upstander.trainer.models.estimators import (
    EstimatorKind,
    linear_layers,
    mlp_layers,
    naive_bayes_layers,
)
from upstander.trainer.models.interface import FittedEstimator, TrainingSet
from upstander.trainer.models.network_settings import FUSION, ONE_STAGE, SHALLOW, NetworkSettings
from upstander.trainer.models.tree_arrays import (
    adaboost_trees,
    averaged_trees,
    lightgbm_trees,
    xgboost_trees,
)


@dataclass(frozen=True)
class NetworkKind:
    """An MLP in torch, which is imported only to fit one."""

    defaults: Mapping[str, Any]
    servable = takes_weights = True
    needs_validation_set = True  # to pick its best epoch on
    grows_trees = False

    def check(self, settings: Mapping[str, Any]) -> None:
        """Raise ValueError for a setting that the model doesn't have."""
        NetworkSettings(**{**self.defaults, **settings})

    def fit_estimator(
        self,
        settings: Mapping[str, Any],
        training_set: TrainingSet,
        seed: int,
        progress: ProgressCallback,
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
