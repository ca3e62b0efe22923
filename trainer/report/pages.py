"""Fills the report's template. Jinja escapes every value, so a post's text stays text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from upstander.measuring.thresholds import ALL
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.trainer.evaluation.evaluator import FIGURE_NAMES, Evaluation, Mistake
from upstander.trainer.evaluation.files import FileEvaluation
from upstander.trainer.report import charts, tables

if TYPE_CHECKING:  # it needs the training libraries, and `evaluate` does not
    from upstander.trainer.comparison import Comparison

_MAX_QUOTE_LENGTH = 400


def model_page(
    classifier: Classifier,
    evaluation: Evaluation,
    posts: Sequence[Post],
    rows_are: str,
    notes: Sequence[str],
    first: Sequence[tables.ResultTable] = (),
) -> str:
    """The report on a model, headed by the `first` tables. Its columns are explained on `posts`."""
    overall = evaluation.outcomes[ALL]
    lines = evaluation.outcomes if len(classifier.classes) > 1 else {ALL: overall}
    return _render(
        evaluation,
        title=f"How {classifier.info.name} performs",
        subtitle=f"Model {classifier.version}, on {evaluation.rows:,} {rows_are}",
        notes=notes,
        first=first,
        curves=[*charts.curve_charts(lines), charts.sweep_chart(overall)],
        explanations=_explanations(classifier, posts),
    )


def file_page(classifier: Classifier, result: FileEvaluation, source: str) -> str:
    changes, notes = tables.policy_tables(result), result.notes
    if evaluation := result.evaluation:
        rows_are = f"rows of {source}"
        return model_page(classifier, evaluation, result.sample, rows_are, notes, changes)
    subtitle = f"Model {classifier.version}, on {source}"
    title = "What the policy would change"
    return _render(None, title=title, subtitle=subtitle, notes=notes, first=changes)


def comparison_page(comparison: "Comparison", source: str, notes: Sequence[str]) -> str:
    entries = comparison.entries
    evaluations = {name: entry.pooled.result() for name, entry in entries.items()}
    best = next((name for name, entry in entries.items() if entry.servable), next(iter(entries)))
    by_fold = {name: entry.values(comparison.metric) for name, entry in entries.items()}
    last = entries[best].last
    return _render(
        evaluations[best],
        title="Which recipe to use",
        subtitle=f"{len(entries)} recipes, cross-validated on {source}",
        notes=notes,
        recommendation=comparison.recommendation,
        comparison=tables.comparison_tables(comparison),
        overlays=[
            charts.folds_chart(by_fold, FIGURE_NAMES[comparison.metric]),
            *charts.curve_charts(
                {name: result.outcomes[ALL] for name, result in evaluations.items()}
            ),
        ],
        focus=best,
        curves=[charts.sweep_chart(evaluations[best].outcomes[ALL], alone=True)],
        explanations=_explanations(Classifier(last[0]), last[1].posts) if last else [],
    )


def _explanations(model: Classifier, posts: Sequence[Post]) -> list[charts.Chart]:
    return charts.shapley_charts(charts.explain(model, posts)) if model.info.columns else []


def _render(evaluation: Evaluation | None, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("upstander.trainer.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": tables.figure, "pieces": _pieces}
    if evaluation:
        values |= {
            "overall": evaluation.outcomes[ALL].figures(),
            "errors": tables.error_tables(evaluation),
            "fairness": tables.fairness_tables(evaluation),
            "label_errors": tables.label_error_tables(evaluation.label_errors),
        }
    return environment.get_template("report.html").render(evaluation=evaluation, **values)


def _pieces(mistake: Mistake) -> list[tuple[str, bool]]:
    """The start of the post, cut into stretches that are evidence and those that are not."""
    text, pieces, done = mistake.text[:_MAX_QUOTE_LENGTH], [], 0
    for start, end in mistake.evidence:
        pieces += [(text[done:start], False), (text[max(start, done) : end], True)]
        done = max(done, end)
    pieces.append((text[done:] + "…" * (text != mistake.text), False))
    return [piece for piece in pieces if piece[0]]
