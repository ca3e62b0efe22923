"""Charts of SHAP values: importance, dependence and interaction."""

from collections import Counter
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from upstander.schemas.post import FeatureValue
from upstander.scoring.features.columns import as_category, as_numbers
from upstander.trainer.report.charts import COLOURS, FAINT, Chart, axis_label, chart
from upstander.trainer.report.shapley import Shapley

_MAX_RANKED = 12
_MAX_LEVELS = 8
_DEPENDENCES = 3
_INTERACTIONS = 2


def shapley_charts(shapley: Shapley) -> list[Chart]:
    columns = [name for name in shapley.strongest_first if name in shapley.values]
    note = "How far each input moves the overall score, on average."
    charts = [chart("SHAP importance", note, partial(_importance, shapley))]
    for name in columns[:_DEPENDENCES]:
        note = "What each row's value adds to its score."
        charts.append(chart(f"Dependence on {name}", note, partial(_scatter, shapley, name, None)))
    for name in columns[:_INTERACTIONS] if len(columns) > 1 else ():
        others = [other for other in columns if other != name]
        partner = max(others, key=partial(_interaction, shapley, name))
        note = f"Where the colours part, the effect of {name} depends on {partner}."
        draw = partial(_scatter, shapley, name, partner)
        charts.append(chart(f"Interaction of {name} and {partner}", note, draw))
    return charts


def _importance(shapley: Shapley, axes: Axes) -> None:
    names = shapley.strongest_first[:_MAX_RANKED][::-1]
    sizes = [np.abs(shapley.effects[name]).mean() for name in names]
    axes.barh(range(len(names)), sizes, height=0.62, tick_label=list(map(axis_label, names)))
    axes.set_xlabel("mean |SHAP value|")
    axes.grid(axis="y", visible=False)


def _scatter(shapley: Shapley, name: str, partner: str | None, axes: Axes) -> None:
    places, levels = _positions(shapley.values[name])
    effects = shapley.effects[name]
    if levels:
        places = places + np.random.default_rng(0).uniform(-0.18, 0.18, len(places))
        slant = 20 if sum(map(len, levels)) > 40 else 0
        axes.set_xticks(range(len(levels)), map(axis_label, levels), rotation=slant)
    elif np.nanmax(np.abs(places)) > 1000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.axhline(0, color=FAINT, linewidth=1)
    sides = _halves(shapley.values[partner]) if partner else {"": np.ones(len(places), bool)}
    for colour, (label, rows) in zip(COLOURS, sides.items(), strict=False):
        axes.scatter(places[rows], effects[rows], 20, colour, alpha=0.6, linewidths=0, label=label)
    if partner:
        axes.legend(title=axis_label(partner), title_fontsize=8.5)
    axes.set(xlabel=axis_label(name), ylabel="SHAP value")


def _positions(values: list[FeatureValue]) -> tuple[NDArray[np.float64], list[str]]:
    """Where values lie on an axis, and its labels if they are a few levels and not a measure."""
    numbers, spelled = as_numbers(values), [as_category(value) for value in values]
    counts = Counter(filter(None, spelled))
    numeric = np.isnan(numbers).sum() == spelled.count(None)
    if numeric and len(counts) > _MAX_LEVELS:
        return numbers, []
    usual = [level for level, _ in counts.most_common(_MAX_LEVELS)]
    levels = sorted(usual, key=float) if numeric else sorted(usual)
    places = np.array([levels.index(each) if each in levels else np.nan for each in spelled])
    answers = {as_category(value): value for value in values if isinstance(value, str)}
    return places, [answers.get(level, level) for level in levels] or ["missing"]


def _halves(values: list[FeatureValue]) -> dict[str, NDArray[np.bool_]]:
    places, levels = _positions(values)
    if not levels:
        middle = np.nanmedian(places)
        return {f"up to {middle:,.4g}": places <= middle, f"over {middle:,.4g}": places > middle}
    usual = int(np.bincount(np.nan_to_num(places).astype(int)).argmax())
    other = levels[1 - usual] if len(levels) == 2 else "other"
    return {axis_label(levels[usual]): places == usual, axis_label(other): places != usual}


def _interaction(shapley: Shapley, name: str, partner: str) -> float:
    """How much of an input's effect, among rows with like values of it, the partner explains."""
    order = np.argsort(_positions(shapley.values[name])[0], kind="stable")
    side = next(iter(_halves(shapley.values[partner]).values()))
    runs = np.array_split(order, min(_MAX_LEVELS, len(order)))
    effects = shapley.effects[name]
    return float(sum(abs((effects[run] - effects[run].mean()) @ side[run]) for run in runs))
