"""A comparison of recipes, as plain tables."""

import numpy as np

from upstander.trainer.comparing import METRICS, Comparison
from upstander.trainer.evaluation.results import FALSE_ALARM_RATES
from upstander.trainer.report.tables import MAIN_FIGURES, ResultTable, figure, mean_and_deviation

_AT_EQUAL_RATES = {f"recall_at_{rate:.0%}": f"recall at {rate:.0%}" for rate in FALSE_ALARM_RATES}


def comparison_tables(comparison: Comparison) -> list[ResultTable]:
    entries = comparison.entries.items()
    shown_figures = {"accuracy": "accuracy", **MAIN_FIGURES}
    figures = [
        [name, *(mean_and_deviation(entry.values(key)) for key in shown_figures)]
        for name, entry in entries
    ]
    costs = [
        [
            name,
            *(mean_and_deviation(entry.values(key)) for key in _AT_EQUAL_RATES),
            f"{np.median(entry.values('train_s')):.2f}",
            f"{np.median(entry.values('predict_ms')):.1f}",
            "yes" if entry.servable else "no",
        ]
        for name, entry in entries
    ]
    pairs = [
        [
            f"{pair.better} over {pair.worse}",
            f"{pair.difference:+.3f}",
            f"{pair.cohens_d:.2f}",
            _p(pair.wilcoxon_p),
            _p(pair.corrected_t_p),
            "yes" if pair.differ else "no",
        ]
        for pair in comparison.ranking.pairs
    ]
    friedman = comparison.ranking.friedman_p
    folds = len(next(iter(comparison.entries.values())).folds)
    return [
        ResultTable(
            f"Mean ± deviation over {folds} folds", ["recipe", *shown_figures.values()], figures
        ),
        ResultTable(
            "Recall at equal false-alarm rates, and cost",
            ["recipe", *_AT_EQUAL_RATES.values(), "train s", "ms per 1,000 posts", "servable"],
            costs,
            "Times are a fold's median, in CPU time.",
        ),
        ResultTable(
            f"Differences in {METRICS[comparison.metric]}",
            ["pair", "difference", "Cohen's d", "Wilcoxon p", "corrected t p", "differ"],
            pairs,
            ("" if friedman is None else f"Friedman's test: p {_p(friedman)}. ")
            + "Pairs have Holm's correction, and the corrected t-test decides.",
        ),
    ]


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else figure(value)
