"""Charts of how well scores separate abuse from harmless posts, as images that run no script."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from upstander.measuring.figures import ConfusionMatrix
from upstander.measuring.thresholds import ALL
from upstander.scoring.deciding import decide
from upstander.trainer.evaluation.results import FIGURE_NAMES, Outcomes
from upstander.trainer.report.tables import figure

COLOURS = ("#2b59c3", "#e0633a", "#1f9d8b", "#8e5bb5", "#c99a12", "#d14b85", "#5c6b7a", "#6aa62f")
FAINT = "#b8c0cc"
_INK = "#3a4354"
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.size": 9.5,
    "text.color": _INK,
    "text.parse_math": False,  # labels come from the user's file
    "axes.labelcolor": _INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "grid.color": "#eceff4",
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.8,
    "svg.hashsalt": "upstander",
}
_BINS = 10
_MIN_IN_A_BIN = 5


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    data_url: str


def chart(
    title: str, caption: str, draw: Callable[[Axes], object], size: tuple[float, float] = (5, 3.6)
) -> Chart:
    image = io.BytesIO()
    # The chart's font lacks some scripts, which is no reason to alarm anyone.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(image.getvalue()).decode()
    return Chart(title, caption, f"data:image/svg+xml;base64,{encoded}")


def axis_label(name: str) -> str:
    """A name from the user's file, fit for an axis."""
    shown = "".join(filter(str.isprintable, name))
    return shown if len(shown) <= 32 else f"{shown[:20]}…{shown[-10:]}"


def curve_charts(lines: Mapping[str, Outcomes]) -> list[Chart]:
    """A line for each class or recipe that has both abusive and harmless rows."""
    drawn = {axis_label(name): line for name, line in lines.items() if 0 < line.truth.mean() < 1}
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
        for key in ("precision", "recall", "false_alarm_rate", "f1"):
            values = np.array([getattr(cell, key) for cell in cells], float)
            axes.plot(cuts, values, label=FIGURE_NAMES[key])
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
    for colour, (name, line) in zip(COLOURS, lines.items(), strict=False):
        false_alarm_rate, recall, _ = roc_curve(line.truth, line.scores, sample_weight=line.weights)
        label = f"{name}  {figure(line.sweep.roc_auc())}"
        axes.plot(false_alarm_rate, recall, color=colour, label=label)
        axes.plot(
            line.confusion.false_alarm_rate or 0, line.confusion.recall or 0, "o", color=colour
        )
    _square(axes, "false-alarm rate", "recall")


def _precision_recall(lines: Mapping[str, Outcomes], axes: Axes) -> None:
    for name, line in lines.items():
        curve = precision_recall_curve(line.truth, line.scores, sample_weight=line.weights)
        precision, recall = curve[0][:-1], curve[1][:-1]  # at the last point, nothing is flagged
        axes.plot(recall, precision, label=f"{name}  {figure(line.sweep.average_precision())}")
    _square(axes, "recall", "precision")


def _calibration(lines: Mapping[str, Outcomes], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=FAINT, linewidth=1, linestyle=":")
    for name, line in lines.items():
        bins = np.minimum(line.scores * _BINS, _BINS - 1).astype(int)
        full = np.bincount(bins) >= _MIN_IN_A_BIN
        total, scores, truth = (
            np.bincount(bins, line.weights * values)[full]
            for values in (1, line.scores, line.truth)
        )
        label = f"{name}  {figure(line.figures()['brier'])}"
        axes.plot(scores / total, truth / total, "o-", markersize=3.5, label=label)
    _square(axes, "mean score", "share that is abusive")


def _square(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up, xlim=(-0.01, 1.01), ylim=(-0.02, 1.02))
    axes.legend()
