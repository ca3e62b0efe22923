"""Frequency against PageRank, as ways to pick 5,000 terms."""

from collections.abc import Iterator

from benchmarks.studies.corpora import sosnet_in_five_classes
from benchmarks.studies.measure import AT_A_HALF, mean, over_seeds
from upstander.trainer.recipe import load_recipe
from upstander.trainer.report.tables import ResultTable, figure

MODELS = ("logistic-regression", "naive-bayes", "random-forest", "linear-svc")
SELECTIONS = ("frequency", "pagerank", "seeded-pagerank")


def tables() -> Iterator[ResultTable]:
    def accuracy(kind: str, method: str) -> str:
        recipe = load_recipe(f"pagerank:{kind}", selection={"method": method}, thresholds=AT_A_HALF)
        trials = over_seeds(f"sosnet {kind} {method}", recipe, sosnet_in_five_classes(), 0.2, 1)
        return figure(mean(trials, "likeliest"))

    rows = [[kind, *(accuracy(kind, method) for method in SELECTIONS)] for kind in MODELS]
    yield ResultTable(
        "SOSNet's five classes, accuracy on one 80/20 split", ["model", *SELECTIONS], rows
    )
