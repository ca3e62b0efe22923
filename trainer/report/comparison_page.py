"""The report on a comparison. Of the pages, only this one needs the training libraries."""

from collections.abc import Sequence

from upstander.measuring.thresholds import ALL
from upstander.scoring.classifier import Classifier
from upstander.trainer.comparing import METRICS, Comparison
from upstander.trainer.report.comparison import comparison_tables
from upstander.trainer.report.curves import curve_charts, folds_chart, sweep_chart
from upstander.trainer.report.pages import explanations_of, render


def comparison_page(comparison: Comparison, source: str, notes: Sequence[str]) -> str:
    entries, evaluations = comparison.entries, comparison.evaluations
    best = next((name for name, entry in entries.items() if entry.servable), next(iter(entries)))
    by_fold = {name: entry.values(comparison.metric) for name, entry in entries.items()}
    last = entries[best].last
    return render(
        evaluations[best],
        title="Which recipe to use",
        subtitle=f"{len(entries)} recipes, cross-validated on {source}",
        notes=notes,
        recommendation=comparison.recommendation,
        comparison=comparison_tables(comparison),
        overlays=[
            folds_chart(by_fold, METRICS[comparison.metric]),
            *curve_charts({name: each.outcomes[ALL] for name, each in evaluations.items()}),
        ],
        focus=best,
        curves=[sweep_chart(evaluations[best].outcomes[ALL], alone=True)],
        explanations=explanations_of(Classifier(last[0]), list(last[1].posts)) if last else [],
    )
