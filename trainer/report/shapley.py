"""SHAP values of a model's columns, and their charts.

They use only the model's scores, so any kind of model works.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from upstander.schemas.errors import import_extra
from upstander.schemas.post import FeatureValue, Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.features.blocks import as_category, as_numbers
from upstander.trainer.report.charts import COLOURS, FAINT, Chart, axis_label, chart

TEXT = "(the text)"
_EXPLAINED = 150
_BACKGROUND = 30
_MAX_RANKED = 12
_MAX_LEVELS = 8
_DEPENDENCES = 3
_INTERACTIONS = 2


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
    charts = [chart("SHAP importance", note, partial(_importance, shapley))]
    for name in columns[:_DEPENDENCES]:
        note = "What each row's value adds to its score."
        charts.append(chart(f"Dependence on {name}", note, partial(_scatter, shapley, name, None)))
    for name in columns[:_INTERACTIONS] if len(columns) > 1 else ():
        partners = [column for column in columns if column != name]
        partner = max(partners, key=partial(_interaction, shapley, name))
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
    return {axis_label(levels[usual]): places == usual, axis_label(rest): places != usual}


def _interaction(shapley: Shapley, name: str, partner: str) -> float:
    """How much of an input's effect, among rows with like values of it, the partner explains."""
    order = np.argsort(_positions(shapley.values[name])[0], kind="stable")
    side = next(iter(_halves(shapley.values[partner]).values()))
    runs = np.array_split(order, min(_MAX_LEVELS, len(order)))
    effects = shapley.effects[name]
    return float(sum(abs((effects[run] - effects[run].mean()) @ side[run]) for run in runs))
