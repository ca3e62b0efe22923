"""Results as plain tables, which the terminal and the HTML report both show."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from upstander.measuring.fairness import GroupFigures
from upstander.measuring.thresholds import ALL
from upstander.trainer.comparing import METRICS, Comparison
from upstander.trainer.evaluation import FALSE_ALARM_RATES, Evaluation

_USUAL = {
    "precision": "precision",
    "recall": "recall",
    "false_alarm_rate": "false-alarm rate",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}
_AT_EQUAL_RATES = {f"recall_at_{rate:.0%}": f"recall at {rate:.0%}" for rate in FALSE_ALARM_RATES}
_MOST_GROUPS = 20


@dataclass(frozen=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def spread(values: Sequence[float]) -> str:
    if len(values) < 2:
        return figure(values[0] if values else None)
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"


def error_sheets(evaluation: Evaluation, rows_are: str = "rows") -> list[Sheet]:
    rows = []
    for name, outcomes in evaluation.outcomes.items():
        figures = outcomes.figures()
        threshold = evaluation.thresholds.get(name)
        shown = "" if name == ALL else "off" if threshold is None else figure(threshold)
        rows.append([name, shown, *(figure(figures[key]) for key in _USUAL)])
    unread = f"The model could not read {evaluation.unreadable:,} of them." * bool(
        evaluation.unreadable
    )
    title = f"Figures on {evaluation.rows:,} {rows_are}"
    sheets = [Sheet(title, ["class", "threshold", *_USUAL.values()], rows, unread)]
    if others := evaluation.other_labels.items():
        rows = [[name, _count(each.abusive), figure(each.recall)] for name, each in others]
        note = "A flag of any class counts as catching these."
        sheets.append(
            Sheet(
                "Labels that the model has no class for", ["label", "posts", "recall"], rows, note
            )
        )
    return sheets


def confusion_sheets(evaluation: Evaluation) -> list[Sheet]:
    rows = [
        [name, *map(_count, vars(outcomes.confusion).values())]
        for name, outcomes in evaluation.outcomes.items()
    ]
    sheets = [
        Sheet("Confusion matrix", ["class", "caught", "false alarms", "missed", "passed"], rows)
    ]
    if evaluation.likeliest is not None:
        names = [*list(evaluation.outcomes)[1:], "harmless"]
        rows = [
            [name, *map(_count, row)] for name, row in zip(names, evaluation.likeliest, strict=True)
        ]
        note = f"Accuracy {figure(evaluation.likeliest_accuracy)}."
        sheets.append(Sheet("Likeliest class (across) by true class", ["true", *names], rows, note))
    return sheets


def fairness_sheets(evaluation: Evaluation) -> list[Sheet]:
    overall = evaluation.outcomes[ALL].confusion.false_alarm_rate
    kinds = {"identity term": evaluation.identities, "group": evaluation.groups}
    return [_group_sheet(kind, groups, overall) for kind, groups in kinds.items() if groups]


def comparison_sheets(comparison: Comparison) -> list[Sheet]:
    entries = comparison.entries.items()
    usual = {"accuracy": "accuracy", **_USUAL}
    figures = [[name, *(spread(entry.values(key)) for key in usual)] for name, entry in entries]
    costs = [
        [
            name,
            *(spread(entry.values(key)) for key in _AT_EQUAL_RATES),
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
        Sheet(f"Mean ± deviation over {folds} folds", ["recipe", *usual.values()], figures),
        Sheet(
            "Recall at equal false-alarm rates, and cost",
            ["recipe", *_AT_EQUAL_RATES.values(), "train s", "ms per 1,000 posts", "servable"],
            costs,
            "Times are a fold's median, in CPU time.",
        ),
        Sheet(
            f"Differences in {METRICS[comparison.metric]}",
            ["pair", "difference", "Cohen's d", "Wilcoxon p", "corrected t p", "differ"],
            pairs,
            ("" if friedman is None else f"Friedman's test: p {_p(friedman)}. ")
            + "Pairs have Holm's correction, and the corrected t-test decides.",
        ),
    ]


def _group_sheet(kind: str, groups: list[GroupFigures], overall: float | None) -> Sheet:
    rows = [
        [
            group.name[:40],
            f"{group.harmless_rows:,}",
            figure(group.confusion.false_alarm_rate),
            f"{group.low:.3f} to {group.high:.3f}",
            figure(group.confusion.recall),
            "above the overall rate" if group.low > (overall or 0) else "",
        ]
        for group in groups[:_MOST_GROUPS]
    ]
    header = [kind, "harmless rows", "false-alarm rate", "95% interval", "recall", ""]
    more = f" These are the worst {_MOST_GROUPS} of {len(groups):,}." * (len(groups) > _MOST_GROUPS)
    return Sheet(f"False alarms by {kind}", header, rows, f"Overall: {figure(overall)}.{more}")


def _count(value: float) -> str:
    return f"{value:,.0f}"


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else figure(value)
