"""Charts of how well scores separate abusive posts from harmless ones."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from upstander.measuring.figures import ConfusionMatrix, ThresholdSweep
from upstander.measuring.thresholds import ALL
from upstander.scoring.deciding import decide
from upstander.trainer.evaluation.results import Outcomes
from upstander.trainer.report.charts import COLOURS, FAINT, Chart, axis_label, chart
from upstander.trainer.report.tables import figure

_POINTS = 300
_BINS = 10
_MIN_IN_A_BIN = 5


def curve_charts(lines: Mapping[str, Outcomes]) -> list[Chart]:
    """A line for each class or recipe that has both abusive and harmless rows."""
    drawn = {axis_label(name): each for name, each in lines.items() if 0 < each.truth.mean() < 1}
    charts = (
        ("ROC curve", "Dots mark the thresholds in force. Areas are in the legend.", _roc),
        ("Precision and recall", "Average precision is in the legend.", _precision_recall),
        (
            "Calibration",
            "On the diagonal, a score is a chance. Brier scores are in the legend.",
            _calibration,
        ),
    )
    shown = dict(list(drawn.items())[: len(COLOURS)])
    return [chart(title, note, partial(draw, shown)) for title, note, draw in charts if shown]


def sweep_chart(outcomes: Outcomes, *, alone: bool = False) -> Chart:
    cuts = np.linspace(0.01, 0.99, 99)
    scores = outcomes.scores[:, None]
    flags = (decide(scores, [ALL], {ALL: cut})[:, 0] for cut in cuts)
    cells = [ConfusionMatrix.of(outcomes.truth, flagged, outcomes.weights) for flagged in flags]

    def draw(axes: Axes) -> None:
        for name in ("precision", "recall", "false-alarm rate", "F1"):
            key = name.lower().replace("-", "_").replace(" ", "_")
            axes.plot(cuts, np.array([getattr(cell, key) for cell in cells], float), label=name)
        _square(axes, "threshold on the overall score", "")

    caption = "What one threshold for all abuse would give."
    return chart("Threshold sweep", caption, draw, (10.5 if alone else 5, 3.6))


def folds_chart(figures: Mapping[str, Sequence[float]], metric: str) -> Chart:
    def draw(axes: Axes) -> None:
        for place, values in enumerate(figures.values()):
            colour = COLOURS[place % len(COLOURS)]
            spread = place + np.linspace(-0.15, 0.15, len(values))
            axes.plot(values, spread, "o", color=colour, alpha=0.45, markeredgewidth=0)
            axes.vlines(np.mean(values), place - 0.3, place + 0.3, color=colour, linewidth=2.5)
        axes.set_yticks(range(len(figures)), map(axis_label, figures))
        axes.set(xlabel=metric, ylim=(len(figures) - 0.5, -0.5))

    size = (5, max(3.6, 0.35 * len(figures)))
    return chart("Fold by fold", "A dot for each fold, and a bar at the mean.", draw, size)


def _roc(lines: Mapping[str, Outcomes], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1, linestyle=":")
    for colour, (name, each) in zip(COLOURS, lines.items(), strict=False):
        recall, false_alarm_rate, _ = _rates(each)
        label = f"{name}  {figure(each.figures()['roc_auc'])}"
        axes.plot([0, *false_alarm_rate], [0, *recall], color=colour, label=label)
        axes.plot(
            each.confusion.false_alarm_rate or 0, each.confusion.recall or 0, "o", color=colour
        )
    _square(axes, "false-alarm rate", "recall")


def _precision_recall(lines: Mapping[str, Outcomes], axes: Axes) -> None:
    for name, each in lines.items():
        recall, _, precision = _rates(each)
        axes.plot(recall, precision, label=f"{name}  {figure(each.figures()['average_precision'])}")
    _square(axes, "recall", "precision")


def _calibration(lines: Mapping[str, Outcomes], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1, linestyle=":")
    for name, each in lines.items():
        bins = np.minimum(each.scores * _BINS, _BINS - 1).astype(int)
        full = np.bincount(bins) >= _MIN_IN_A_BIN
        total, scores, truth = (
            np.bincount(bins, each.weights * values)[full]
            for values in (1, each.scores, each.truth)
        )
        label = f"{name}  {figure(each.figures()['brier'])}"
        axes.plot(scores / total, truth / total, "o-", markersize=3.5, label=label)
    _square(axes, "mean score", "share that is abusive")


def _rates(outcomes: Outcomes) -> list[list[float]]:
    """Recall, false-alarm rate and precision, at a few hundred thresholds."""
    sweep = ThresholdSweep.of(outcomes.truth, outcomes.scores, outcomes.weights)
    at = np.unique(np.linspace(1, len(sweep.true_positives) - 1, _POINTS).astype(int))
    true_positives, false_positives = sweep.true_positives[at], sweep.false_positives[at]
    rates = (
        true_positives / sweep.abusive,
        false_positives / sweep.harmless,
        true_positives / (true_positives + false_positives),
    )
    return [rate.tolist() for rate in rates]


def _square(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, xlim=(-0.01, 1.01), ylim=(-0.02, 1.02))
    axes.legend()
