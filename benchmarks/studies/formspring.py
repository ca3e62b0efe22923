"""Counts of stems into nine classifiers, and the two-stage MLP."""

from collections.abc import Iterator

from benchmarks.studies.corpora import formspring
from benchmarks.studies.measure import AT_A_HALF, mean, over_seeds
from upstander.trainer.recipe import load_recipe
from upstander.trainer.report.tables import ResultTable, figure

SEEDS = 3
PUBLISHED = {  # accuracy, precision, recall and F1
    "bagging": (0.854, 0.603, 0.383, 0.468),
    "random-forest": (0.859, 0.642, 0.364, 0.465),
    "sgd": (0.843, 0.549, 0.392, 0.457),
    "linear-svc": (0.835, 0.512, 0.397, 0.447),
    "logistic-regression": (0.862, 0.694, 0.327, 0.445),
    "adaboost": (0.865, 0.729, 0.318, 0.443),
    "decision-tree": (0.818, 0.455, 0.416, 0.434),
    "naive-bayes": (0.852, 0.628, 0.294, 0.401),
    "knn": (0.838, 0.581, 0.126, 0.207),
    "two-stage-mlp": (None, None, None, None),
}
_SETTINGS = {"knn": {"n_neighbors": 1}}
_FIGURES = ("accuracy", "precision", "recall", "f1")


def tables() -> Iterator[ResultTable]:
    rows = []
    for kind, published in PUBLISHED.items():
        model = {"kind": kind, **_SETTINGS.get(kind, {})}
        recipe = load_recipe("stemmed-counts", model=model, thresholds=AT_A_HALF)
        trials = over_seeds(f"formspring {kind}", recipe, formspring(), 0.3, SEEDS)
        beside = [
            f"{figure(mean(trials, key))} ({figure(theirs)})"
            for key, theirs in zip(_FIGURES, published, strict=True)
        ]
        times = [f"{mean(trials, key):.2f}" for key in ("train_s", "predict_s")]
        rows.append([kind, *beside, figure(mean(trials, "recall_at_5%")), *times])
    header = [
        "model",
        "accuracy",
        "precision",
        "recall",
        "F1",
        "recall at 5%",
        "train s",
        "predict s",
    ]
    yield ResultTable(
        f"Formspring, 70/30, mean of {SEEDS} splits (published in brackets)", header, rows
    )
