"""The report's charts, as images that run no script.

Curves show how well scores separate abuse from harmless posts. SHAP values show what a model's
columns add to its scores. They use only those scores, so any kind of model works.
"""

import base64
import io
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve, roc_curve

from upstander.measuring.figures import ConfusionMatrix
from upstander.measuring.thresholds import ALL
from upstander.schemas.errors import import_extra
from upstander.schemas.post import FeatureValue, Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.deciding import decide
from upstander.scoring.features.blocks import as_category, as_numbers
from upstander.trainer.evaluation.evaluator import FIGURE_NAMES, Outcomes
from upstander.trainer.report.tables import figure

_COLOURS = ("#2b59c3", "#e0633a", "#1f9d8b", "#8e5bb5", "#c99a12", "#d14b85", "#5c6b7a", "#6aa62f")
_FAINT = "#b8c0cc"
_INK = "#3a4354"
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.size": 9.5,
    "text.color": _INK,
    "text.parse_math": False,  # labels come from the user's file
    "axes.labelcolor": _INK,
    "axes.edgecolor": _FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(_COLOURS)})",
    "grid.color": "#eceff4",
    "xtick.color": _FAINT,
    "ytick.color": _FAINT,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.8,
    "svg.hashsalt": "upstander",
}
_BINS = 10
_MIN_IN_A_BIN = 5
# For SHAP values.
TEXT = "(the text)"
_EXPLAINED = 150
_BACKGROUND = 30
_MAX_RANKED = 12
_MAX_LEVELS = 8
_DEPENDENCES = 3
_INTERACTIONS = 2


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    data_url: str


def _chart(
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


def _axis_label(name: str) -> str:
    """A name from the user's file, fit for an axis."""
    shown = "".join(filter(str.isprintable, name))
    return shown if len(shown) <= 32 else f"{shown[:20]}…{shown[-10:]}"


def curve_charts(lines: Mapping[str, Outcomes]) -> list[Chart]:
    """A line for each class or recipe that has both abusive and harmless rows."""
    drawn = {_axis_label(name): line for name, line in lines.items() if 0 < line.truth.mean() < 1}
    charts = (
        ("ROC curve", "Dots mark the thresholds in force. Areas are in the legend.", _roc),
        ("Precision and recall", "Average precision is in the legend.", _precision_recall),
        (
            "Calibration",
            "On the diagonal, a score is a chance. Brier scores are in the legend.",
            _calibration,
        ),
    )
    shown = dict(list(drawn.items())[: len(_COLOURS)])
    return [_chart(title, note, partial(draw, shown)) for title, note, draw in charts if shown]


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
    return _chart("Threshold sweep", caption, draw, (10.5 if alone else 5, 3.6))


def folds_chart(figures: Mapping[str, Sequence[float]], metric: str) -> Chart:
    def draw(axes: Axes) -> None:
        for place, values in enumerate(figures.values()):
            colour = _COLOURS[place % len(_COLOURS)]
            spread = place + np.linspace(-0.15, 0.15, len(values))
            axes.plot(values, spread, "o", color=colour, alpha=0.45, markeredgewidth=0)
            axes.vlines(np.mean(values), place - 0.3, place + 0.3, color=colour, linewidth=2.5)
        axes.set_yticks(range(len(figures)), map(_axis_label, figures))
        axes.set(xlabel=metric, ylim=(len(figures) - 0.5, -0.5))

    size = (5, max(3.6, 0.35 * len(figures)))
    return _chart("Fold by fold", "A dot for each fold, and a bar at the mean.", draw, size)


def _roc(lines: Mapping[str, Outcomes], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=_FAINT, linewidth=1, linestyle=":")
    for colour, (name, line) in zip(_COLOURS, lines.items(), strict=False):
        false_alarm_rate, recall, _ = roc_curve(line.truth, line.scores, sample_weight=line.weights)
        label = f"{name}  {figure(line.sweep.roc_auc())}"
        axes.plot(false_alarm_rate, recall, color=colour, label=label)
        in_force = line.confusion
        axes.plot(in_force.false_alarm_rate or 0, in_force.recall or 0, "o", color=colour)
    _square(axes, "false-alarm rate", "recall")


def _precision_recall(lines: Mapping[str, Outcomes], axes: Axes) -> None:
    for name, line in lines.items():
        curve = precision_recall_curve(line.truth, line.scores, sample_weight=line.weights)
        precision, recall = curve[0][:-1], curve[1][:-1]  # at the last point, nothing is flagged
        axes.plot(recall, precision, label=f"{name}  {figure(line.sweep.average_precision())}")
    _square(axes, "recall", "precision")


def _calibration(lines: Mapping[str, Outcomes], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], color=_FAINT, linewidth=1, linestyle=":")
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


@dataclass(frozen=True)
class Shapley:
    """For each input, the rows' values and what those add to their overall scores."""

    values: dict[str, list[FeatureValue]]
    effects: dict[str, NDArray[np.float64]]

    @property
    def strongest_first(self) -> list[str]:
        return sorted(self.effects, key=lambda name: -np.abs(self.effects[name]).mean())


def explain(classifier: Classifier, posts: Sequence[Post]) -> Shapley:
    """SHAP values on a sample. The whole text counts as one input, and so does each category."""
    shap = import_extra("shap", "reports")
    info = classifier.info
    chosen = [posts[row] for row in np.random.default_rng(0).permutation(len(posts))[:_EXPLAINED]]
    values = {
        column.name: [(post.features or {}).get(column.name) for post in chosen]
        for column in info.columns
    }
    names = [*values, *[TEXT] * info.reads_text]

    def score(mixes: NDArray[np.float64]) -> NDArray[np.float64]:
        """Score mixes, each of which says for every input which row it is taken from."""
        posts = []
        for mix in mixes.astype(int).tolist():
            features = {name: values[name][row] for name, row in zip(values, mix, strict=False)}
            posts.append(Post(chosen[mix[-1]].text if info.reads_text else "", features=features))
        return classifier.judge(posts, evidence=False).score

    unmixed = np.repeat(np.arange(len(chosen), dtype=float)[:, None], len(names), axis=1)
    explainer = shap.PermutationExplainer(score, unmixed[-_BACKGROUND:], seed=0)
    effects = explainer(unmixed, max_evals=2 * len(names) + 1, silent=True).values
    return Shapley(values, dict(zip(names, effects.T, strict=True)))


def shapley_charts(shapley: Shapley) -> list[Chart]:
    columns = [name for name in shapley.strongest_first if name in shapley.values]
    note = "How far each input moves the overall score, on average."
    charts = [_chart("SHAP importance", note, partial(_importance, shapley))]
    for name in columns[:_DEPENDENCES]:
        note = "What each row's value adds to its score."
        charts.append(_chart(f"Dependence on {name}", note, partial(_scatter, shapley, name, None)))
    for name in columns[:_INTERACTIONS] if len(columns) > 1 else ():
        partners = [column for column in columns if column != name]
        partner = max(partners, key=partial(_interaction, shapley, name))
        note = f"Where the colours part, the effect of {name} depends on {partner}."
        draw = partial(_scatter, shapley, name, partner)
        charts.append(_chart(f"Interaction of {name} and {partner}", note, draw))
    return charts


def _importance(shapley: Shapley, axes: Axes) -> None:
    names = shapley.strongest_first[:_MAX_RANKED][::-1]
    sizes = [np.abs(shapley.effects[name]).mean() for name in names]
    axes.barh(range(len(names)), sizes, height=0.62, tick_label=list(map(_axis_label, names)))
    axes.set_xlabel("mean |SHAP value|")
    axes.grid(axis="y", visible=False)


def _scatter(shapley: Shapley, name: str, partner: str | None, axes: Axes) -> None:
    places, levels = _positions(shapley.values[name])
    effects = shapley.effects[name]
    if levels:
        places = places + np.random.default_rng(0).uniform(-0.18, 0.18, len(places))
        slant = 20 if sum(map(len, levels)) > 40 else 0
        axes.set_xticks(range(len(levels)), map(_axis_label, levels), rotation=slant)
    elif np.nanmax(np.abs(places)) > 1000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.axhline(0, color=_FAINT, linewidth=1)
    sides = _halves(shapley.values[partner]) if partner else {"": np.ones(len(places), bool)}
    for colour, (label, rows) in zip(_COLOURS, sides.items(), strict=False):
        axes.scatter(places[rows], effects[rows], 20, colour, alpha=0.6, linewidths=0, label=label)
    if partner:
        axes.legend(title=_axis_label(partner), title_fontsize=8.5)
    axes.set(xlabel=_axis_label(name), ylabel="SHAP value")


def _positions(values: list[FeatureValue]) -> tuple[NDArray[np.float64], list[str]]:
    """Where values lie on an axis, and its labels if they are a few levels and not a measure."""
    numbers, spelled = as_numbers(values), [as_category(value) for value in values]
    counts = Counter(filter(None, spelled))
    numeric = np.isnan(numbers).sum() == spelled.count(None)
    if numeric and len(counts) > _MAX_LEVELS:
        return numbers, []
    usual = [level for level, _ in counts.most_common(_MAX_LEVELS)]
    levels = sorted(usual, key=float) if numeric else sorted(usual)
    places = np.array([levels.index(level) if level in levels else np.nan for level in spelled])
    answers = {as_category(value): value for value in values if isinstance(value, str)}
    return places, [answers.get(level, level) for level in levels] or ["missing"]


def _halves(values: list[FeatureValue]) -> dict[str, NDArray[np.bool_]]:
    places, levels = _positions(values)
    if not levels:
        middle = np.nanmedian(places)
        return {f"up to {middle:,.4g}": places <= middle, f"over {middle:,.4g}": places > middle}
    usual = int(np.bincount(np.nan_to_num(places).astype(int)).argmax())
    rest = levels[1 - usual] if len(levels) == 2 else "other"
    return {_axis_label(levels[usual]): places == usual, _axis_label(rest): places != usual}


def _interaction(shapley: Shapley, name: str, partner: str) -> float:
    """How much of an input's effect, among rows with like values of it, the partner explains."""
    order = np.argsort(_positions(shapley.values[name])[0], kind="stable")
    side = next(iter(_halves(shapley.values[partner]).values()))
    runs = np.array_split(order, min(_MAX_LEVELS, len(order)))
    effects = shapley.effects[name]
    return float(sum(abs((effects[run] - effects[run].mean()) @ side[run]) for run in runs))
