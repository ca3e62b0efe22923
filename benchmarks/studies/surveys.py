"""Two questionnaires: the two-stage MLP with its ablations, and eight classifiers by statistics."""

import base64
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from benchmarks.studies.corpora import SURVEYS, survey
from benchmarks.studies.measure import AT_A_HALF, RESULTS, Figures, cached, mean, over_seeds
from upstander.trainer.comparison import Entrant, compare, rounds_of_folds
from upstander.trainer.dataset import hold_out
from upstander.trainer.fit import fit
from upstander.trainer.recipe import Recipe, load_recipe
from upstander.trainer.report.charts import explain, shapley_charts
from upstander.trainer.report.tables import ResultTable, figure, mean_and_deviation

SEEDS = 5
REPEATS = 2
_ABLATIONS = {  # with the recall published for another survey, which is not public
    "two-stage-mlp": 0.92,
    "two-stage-unfrozen": 0.79,
    "two-stage-unweighted": 0.83,
    "weighted-mlp": 0.63,
    "plain-mlp": 0.08,
    "two-stage-shallow": 0.67,
    "shallow-plain-mlp": 0.04,
}
_COMPARED = (
    "random-forest",
    "logistic-regression",
    "decision-tree",
    "knn",
    "svc",
    "lda",
    "mlp",
    "xgboost",
)
_BASELINES = (*_COMPARED[:5], "xgboost", "lightgbm", "naive-bayes")


def tables() -> Iterator[ResultTable]:
    for name in SURVEYS:
        yield _two_stage(name)
        yield ResultTable(**cached(f"{name} compared", partial(_compared, name)))
        _save_plots(name)


def _with_smote(kind: str, columns: list[str]) -> Recipe:
    scaling = "minmax" if kind == "naive-bayes" else "standard"
    changes = {"columns": {"use": columns, "scaling": scaling}, "thresholds": AT_A_HALF}
    return load_recipe(f"survey-smote:{kind}", name=kind, **changes)


def _two_stage(name: str) -> ResultTable:
    data, columns = survey(name)
    recipes = {
        kind: load_recipe(f"survey-two-stage:{kind}").with_columns(columns) for kind in _ABLATIONS
    }
    recipes |= {f"SMOTE, {kind}": _with_smote(kind, columns) for kind in _BASELINES}
    rows = []
    for label, recipe in recipes.items():
        trials = over_seeds(f"{name} {label}", recipe, data, 0.25, SEEDS)
        keys = ("precision", "false_alarm_rate", "roc_auc", "recall_at_10%")
        recall = mean_and_deviation([trial["recall"] for trial in trials])
        published = f"{_ABLATIONS[label]:.2f}" if label in _ABLATIONS else "–"
        rows.append([label, recall, published, *(figure(mean(trials, key)) for key in keys)])
    header = [
        "model",
        "recall",
        "published",
        "precision",
        "false-alarm rate",
        "ROC AUC",
        "recall at 10%",
    ]
    return ResultTable(
        f"{name}: the two-stage MLP, {len(data):,} rows, 75/25, {SEEDS} seeds", header, rows
    )


def _compared(name: str) -> Figures:
    data, columns = survey(name)
    rounds = rounds_of_folds(data, "stratified", 5, REPEATS, seed=0)
    recipes = [_with_smote(kind, columns) for kind in _COMPARED]
    result = compare([Entrant(recipe.name, recipe) for recipe in recipes], data, rounds, "roc_auc")
    best, pairs = result.ranking.best_first[0], result.ranking.pairs
    tests = {
        pair.worse: [f"{pair.cohens_d:.1f}", figure(pair.wilcoxon_p), figure(pair.corrected_t_p)]
        for pair in pairs
        if pair.better == best
    }
    keys = ("accuracy", "precision", "recall", "f1", "roc_auc")
    rows = [
        [
            kind,
            *(mean_and_deviation(entry.values(key)) for key in keys),
            *tests.get(kind, ["–"] * 3),
        ]
        for kind, entry in result.entries.items()
    ]
    header = [
        "model",
        "accuracy",
        "precision",
        "recall",
        "F1",
        "ROC AUC",
        "d",
        "Wilcoxon p",
        "corrected t p",
    ]
    note = (
        f"Tests are of ROC AUC against {best}, with Holm's correction for {len(pairs)} pairs. "
        f"Friedman's p is {result.ranking.friedman_p:.0e}. {result.recommendation}"
    )
    return asdict(
        ResultTable(
            f"{name}: eight classifiers with SMOTE, {REPEATS} × 5 folds", header, rows, note
        )
    )


def _save_plots(name: str) -> None:
    """As `upstander train --report` draws them, beside the cached figures."""
    data, columns = survey(name)
    rest, test = map(data.take, hold_out(data, 0.25, seed=0))
    model = fit(load_recipe("survey-two-stage").with_columns(columns), rest, seed=0)
    charts = shapley_charts(explain(model.classifier, test.posts))
    for kind, chart in zip(
        ("importance", "dependence", "interaction"), [*charts[:2], charts[-2]], strict=True
    ):
        (RESULTS / f"{name}-{kind}.svg").write_bytes(base64.b64decode(chart.data_url.split(",")[1]))
