"""Results as plain tables, which the terminal and the HTML report both show."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from upstander.measuring.fairness import GroupFigures, Interval
from upstander.measuring.thresholds import ALL
from upstander.trainer.evaluation.results import Evaluation
from upstander.trainer.evaluation.suspects import HARMLESS, SuspectLabel

MAIN_FIGURES = {
    "precision": "precision",
    "recall": "recall",
    "false_alarm_rate": "false-alarm rate",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}
_MAX_GROUPS = 20
_MAX_NAME_LENGTH = 40
_MAX_QUOTE_LENGTH = 60


@dataclass(frozen=True)
class ResultTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    ends_in_text: bool = False  # the last column is to be read, so it is aligned left


def figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def cut_short(text: str, length: int = _MAX_NAME_LENGTH) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def quote(text: str) -> str:
    return cut_short(text, _MAX_QUOTE_LENGTH)


def mean_and_deviation(values: Sequence[float]) -> str:
    if len(values) < 2:
        return figure(values[0] if values else None)
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"


def error_tables(evaluation: Evaluation, rows_are: str = "rows") -> list[ResultTable]:
    rows = []
    for name, outcomes in evaluation.outcomes.items():
        figures = outcomes.figures()
        threshold = evaluation.thresholds.get(name)
        shown = "" if name == ALL else "off" if threshold is None else figure(threshold)
        rows.append([name, shown, *(figure(figures[key]) for key in MAIN_FIGURES)])
    unread = f"The model could not read {evaluation.unreadable:,} of them." * bool(
        evaluation.unreadable
    )
    title = f"Figures on {evaluation.rows:,} {rows_are}"
    results = [ResultTable(title, ["class", "threshold", *MAIN_FIGURES.values()], rows, unread)]
    if others := evaluation.other_labels.items():
        rows = [[name, _count(each.abusive), figure(each.recall)] for name, each in others]
        note = "A flag of any class counts as catching these."
        results.append(
            ResultTable(
                "Labels that the model has no class for", ["label", "posts", "recall"], rows, note
            )
        )
    return results


def confusion_tables(evaluation: Evaluation) -> list[ResultTable]:
    rows = [
        [name, *map(_count, astuple(outcomes.confusion))]
        for name, outcomes in evaluation.outcomes.items()
    ]
    results = [
        ResultTable(
            "Confusion matrix", ["class", "caught", "false alarms", "missed", "passed"], rows
        )
    ]
    if evaluation.class_confusion is not None:
        names = [*list(evaluation.outcomes)[1:], "harmless"]
        rows = [
            [name, *map(_count, row)]
            for name, row in zip(names, evaluation.class_confusion, strict=True)
        ]
        note = f"Accuracy {figure(evaluation.likeliest_accuracy)}, among the file's classes."
        results.append(
            ResultTable("Likeliest class (across) by true class", ["true", *names], rows, note)
        )
    return results


def fairness_tables(evaluation: Evaluation) -> list[ResultTable]:
    overall = evaluation.outcomes[ALL].confusion
    kinds = {"identity term": evaluation.identities, "group": evaluation.groups}
    results = [
        table
        for kind, groups in kinds.items()
        for table in (
            _false_alarms_by(kind, groups, overall.false_alarm_rate),
            _recall_by(kind, groups, overall.recall),
        )
    ]
    return [table for table in results if table.rows]


def suspect_tables(suspects: Sequence[SuspectLabel]) -> list[ResultTable]:
    rows = [
        [
            cut_short(one.id),
            cut_short(", ".join(one.label) or HARMLESS),
            one.reads_as,
            figure(one.score),
            quote(one.text),
        ]
        for one in suspects
    ]
    header = ["id", "label", "reads as", "score", "text"]
    note = "Read each before you change it: the model may be the one that is wrong."
    table = ResultTable("Labels most likely to be wrong", header, rows, note, ends_in_text=True)
    return [table] if rows else []


def _false_alarms_by(kind: str, groups: list[GroupFigures], overall: float | None) -> ResultTable:
    rows = [
        [
            cut_short(group.name),
            f"{group.harmless_rows:,}",
            figure(group.confusion.false_alarm_rate),
            _interval(group.false_alarm_interval),
            "above the overall rate" if group.lowest_false_alarm_rate > (overall or 0) else "",
        ]
        for group in groups
        if group.harmless_rows
    ]
    header = [kind, "harmless rows", "false-alarm rate", "95% interval", ""]
    return _worst_groups(f"False alarms by {kind}", header, rows, overall)


def _recall_by(kind: str, groups: list[GroupFigures], overall: float | None) -> ResultTable:
    rows = [
        [
            cut_short(group.name),
            f"{group.abusive_rows:,}",
            figure(group.confusion.recall),
            _interval(group.recall_interval),
            "below the overall recall" if group.highest_recall < (overall or 0) else "",
        ]
        for group in sorted(groups, key=lambda group: (group.highest_recall, -group.abusive_rows))
        if group.abusive_rows
    ]
    header = [kind, "abusive rows", "recall", "95% interval", ""]
    return _worst_groups(f"Recall by {kind}", header, rows, overall)


def _worst_groups(
    title: str, header: list[str], rows: list[list[str]], overall: float | None
) -> ResultTable:
    more = f" These are the worst {_MAX_GROUPS} of {len(rows):,}." * (len(rows) > _MAX_GROUPS)
    return ResultTable(title, header, rows[:_MAX_GROUPS], f"Overall: {figure(overall)}.{more}")


def _interval(bounds: Interval | None) -> str:
    return " to ".join(map(figure, bounds or ()))


def _count(value: float) -> str:
    return f"{value:,.0f}"
