"""How often `compare` finds a difference that isn't there, and one that is."""

import numpy as np

from benchmarks.studies import corpora
from benchmarks.studies.measure import print_markdown
from upstander.measuring.comparison import SIGNIFICANCE
from upstander.trainer.comparison import Entrant, compare, rounds_of_folds
from upstander.trainer.recipe import load_recipe
from upstander.trainer.report.tables import ResultTable

ROWS = 600
_FIXED = {"target": "fixed", "value": 0.5}  # average precision decides, and needs no threshold


def row(name: str, recipes: list, trials: int) -> list[str]:
    """Each trial has its own sample of the Turkish tweets, its own folds and its own seeds."""
    pairs = []
    for trial in range(trials):
        data = corpora.turkish()
        data = data.take(np.random.default_rng(trial).permutation(len(data))[:ROWS])
        rounds = rounds_of_folds(data, "stratified", folds=5, repeats=3, seed=1000 * trial)
        pairs += compare(
            [Entrant(recipe.name, recipe) for recipe in recipes], data, rounds, seed=1000 * trial
        ).ranking.pairs
    wilcoxon = sum(pair.wilcoxon_p < SIGNIFICANCE for pair in pairs)
    return [name, str(trials), str(sum(pair.differ for pair in pairs)), str(wilcoxon)]


if __name__ == "__main__":
    seeded = load_recipe("stemmed-counts:sgd", cleaning={"stemmer": None}, thresholds=_FIXED)
    few_terms = {"method": "frequency", "keep": 10}
    bad = load_recipe(
        "stemmed-counts:sgd", cleaning={"stemmer": None}, thresholds=_FIXED, selection=few_terms
    )
    rows = [
        row("SGD against itself, with other seeds", [seeded, seeded], trials=100),
        row("SGD against itself on only ten terms", [seeded, bad], trials=20),
    ]
    header = ["recipes", "trials", "compare finds a difference", "Wilcoxon would"]
    print_markdown(ResultTable(f"Trials on {ROWS} rows, with 3 × 5 folds", header, rows))
