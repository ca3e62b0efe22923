"""Fills the report's template. Jinja escapes every value, so a post's text stays text."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from upstander.measuring.thresholds import ALL
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.trainer.evaluation.files import FileEvaluation
from upstander.trainer.evaluation.results import Evaluation, Mistake
from upstander.trainer.report import tables
from upstander.trainer.report.charts import Chart
from upstander.trainer.report.curves import curve_charts, sweep_chart
from upstander.trainer.report.policy_tables import policy_tables
from upstander.trainer.report.shapley import explain
from upstander.trainer.report.shapley_charts import shapley_charts

_MAX_QUOTE_LENGTH = 400


def model_page(
    classifier: Classifier,
    evaluation: Evaluation,
    posts: Sequence[Post],
    rows_are: str,
    notes: Sequence[str],
    first: Sequence[tables.ResultTable] = (),
) -> str:
    """The `first` tables head the page. On `posts`, a model's columns are explained."""
    overall = evaluation.outcomes[ALL]
    lines = evaluation.outcomes if len(classifier.classes) > 1 else {ALL: overall}
    return render(
        evaluation,
        title=f"How {classifier.info.name} performs",
        subtitle=f"Model {classifier.version}, on {evaluation.rows:,} {rows_are}",
        notes=notes,
        first=first,
        curves=[*curve_charts(lines), sweep_chart(overall)],
        explanations=explanations_of(classifier, posts),
    )


def file_page(classifier: Classifier, result: FileEvaluation, source: str) -> str:
    changes, notes = policy_tables(result), result.notes
    if evaluation := result.evaluation:
        return model_page(
            classifier, evaluation, result.sample, f"rows of {source}", notes, changes
        )
    subtitle = f"Model {classifier.version}, on {source}"
    title = "What the policy would change"
    return render(None, title=title, subtitle=subtitle, notes=notes, first=changes)


def explanations_of(classifier: Classifier, posts: Sequence[Post]) -> list[Chart]:
    return shapley_charts(explain(classifier, posts)) if classifier.info.columns else []


def render(evaluation: Evaluation | None, **values: Any) -> str:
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
            "suspects": tables.suspect_tables(evaluation.suspects),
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
