"""Every model that a recipe can name."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from upstander.schemas.errors import import_extra
from upstander.trainer.models.classic import Classic
from upstander.trainer.models.layers import linear_layers, mlp_layers, naive_bayes_layers
from upstander.trainer.models.lesson import Learned, Lesson
from upstander.trainer.models.network_settings import FUSION, ONE_STAGE, SHALLOW, NetworkSettings
from upstander.trainer.models.tree_arrays import (
    adaboost_trees,
    averaged_trees,
    lightgbm_trees,
    xgboost_trees,
)
from upstander.trainer.progress import Progress


class ModelKind(Protocol):
    @property
    def servable(self) -> bool: ...
    @property
    def takes_weights(self) -> bool: ...
    @property
    def watches(self) -> bool:
        """Whether it needs rows set aside, to pick its best epoch by."""

    @property
    def grows_trees(self) -> bool: ...

    def check(self, settings: Mapping[str, Any]) -> None:
        """Raise ValueError for a setting that the model doesn't have."""

    def learn(
        self, settings: Mapping[str, Any], lesson: Lesson, seed: int, progress: Progress
    ) -> Learned: ...


@dataclass(frozen=True)
class Network:
    """An MLP in torch, which is imported only to fit one."""

    defaults: Mapping[str, Any]
    servable = takes_weights = watches = True
    grows_trees = False

    def check(self, settings: Mapping[str, Any]) -> None:
        NetworkSettings(**{**self.defaults, **settings})

    def learn(
        self, settings: Mapping[str, Any], lesson: Lesson, seed: int, progress: Progress
    ) -> Learned:
        import_extra("torch", "mlp")
        from upstander.trainer.models.network import fit_network

        return fit_network(NetworkSettings(**{**self.defaults, **settings}), lesson, seed, progress)


KINDS: dict[str, ModelKind] = {
    "nb-logistic-regression": Classic(
        "upstander.trainer.models.nb_logistic.NbLogisticRegression", layers=linear_layers
    ),
    "logistic-regression": Classic(
        "sklearn.linear_model.LogisticRegression", {"max_iter": 300}, layers=linear_layers
    ),
    "sgd": Classic("sklearn.linear_model.SGDClassifier", layers=linear_layers, by_margin=True),
    "linear-svc": Classic("sklearn.svm.LinearSVC", layers=linear_layers, by_margin=True),
    "naive-bayes": Classic(
        "sklearn.naive_bayes.MultinomialNB", layers=naive_bayes_layers, counts_only=True
    ),
    "lda": Classic(
        "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
        layers=linear_layers,
        takes_weights=False,
        dense_only=True,
    ),
    "mlp": Classic("sklearn.neural_network.MLPClassifier", layers=mlp_layers),
    "decision-tree": Classic("sklearn.tree.DecisionTreeClassifier", trees=averaged_trees),
    "random-forest": Classic("sklearn.ensemble.RandomForestClassifier", trees=averaged_trees),
    "bagging": Classic("sklearn.ensemble.BaggingClassifier", trees=averaged_trees),
    "adaboost": Classic("sklearn.ensemble.AdaBoostClassifier", trees=adaboost_trees),
    "xgboost": Classic("xgboost.XGBClassifier", {"n_jobs": 1}, trees=xgboost_trees),
    "lightgbm": Classic(
        "lightgbm.LGBMClassifier", {"n_jobs": 1, "verbose": -1}, trees=lightgbm_trees
    ),
    "knn": Classic("sklearn.neighbors.KNeighborsClassifier", takes_weights=False),
    "svc": Classic("sklearn.svm.SVC", by_margin=True),
    "fusion-mlp": Network(FUSION),
    "two-stage-mlp": Network({}),
    "two-stage-unfrozen": Network({"freeze": False}),
    "two-stage-unweighted": Network({"class_weights": False}),
    "two-stage-shallow": Network(SHALLOW),
    "weighted-mlp": Network(ONE_STAGE),
    "plain-mlp": Network(ONE_STAGE | {"class_weights": False}),
    "shallow-plain-mlp": Network(ONE_STAGE | SHALLOW | {"class_weights": False}),
}


def model_kind(name: str) -> ModelKind:
    if name not in KINDS:
        raise ValueError(f"there is no model {name!r}, only {', '.join(KINDS)}")
    return KINDS[name]
