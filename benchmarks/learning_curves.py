"""What labels buy: the starter, an adapted model and training from nothing, on the same rows.

`python -m benchmarks.learning_curves [curves] [kept]`
"""

import sys
import time
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks.measuring_sets import labelled_set
from benchmarks.studies.measure import Figures, cached, print_markdown, scores_after, starter_base
from starter.cases import language_cases, shared_cases
from upstander.measuring.figures import average_precision
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.trainer.adaptation.adapt import adapt
from upstander.trainer.adaptation.base import Base
from upstander.trainer.dataset import Dataset, hold_out
from upstander.trainer.fit import fit
from upstander.trainer.reader import PostBatch
from upstander.trainer.recipe import load_recipe
from upstander.trainer.report.tables import ResultTable
from upstander.trainer.training import train

CORPORA = ("formspring", "conda", "en-toxicr", "it-whatsapp", "tr-bozyigit")
SIZES = (100, 300, 1000, 3000)
SEEDS = 5
MODELS = ("starter", "adapted", "from nothing")
_MOST_ROWS = 6000  # of each half of a corpus


def curves() -> list[ResultTable]:
    trials = pd.DataFrame(
        {"corpus": name, "size": size}
        | cached(f"curve {name} {size} {seed}", partial(_trial, name, size, seed))
        for name in CORPORA
        for size in SIZES
        for seed in range(SEEDS)
    )
    # A small corpus has given all its rows before the last size, and is listed once with them.
    distinct = trials[
        trials["size"] == trials.groupby(["corpus", "labels"])["size"].transform("min")
    ]
    rows = [
        [name, f"{group.labels.max():,}", *_means(group), *map(partial(_lead, group), MODELS[::2])]
        for (name, _), group in distinct.groupby(["corpus", "size"], sort=False)
    ]
    rows += [
        ["mean", f"{size:,}", *_means(group), "", ""] for size, group in trials.groupby("size")
    ]
    header = ["corpus", "labels", *MODELS, "over the starter", "over nothing"]
    note = f"The mean of {SEEDS} seeds. Leads are the adapted model's, ± a standard error."
    return [ResultTable("Average precision", header, rows, note)]


def kept() -> list[ResultTable]:
    """The behaviour cases, after the whole of `train` on 2,000 rows that name only `insult`."""
    cases = pd.DataFrame([*shared_cases("behaviour"), *shared_cases("reported"), *language_cases()])
    base, posts = starter_base(), list(map(Post, cases.text))
    before = base.classifier.judge(posts)
    right = before.flagged == cases.flagged
    only_insults = before.over[:, base.classes.index("insult")] & (before.over.sum(axis=1) == 1)
    parts = {
        "other classes": before.flagged & ~only_insults,
        "harmless": ~before.flagged,
        "insults": only_insults,
    }
    parts = {name: rows & (before.identified == "en") for name, rows in parts.items()}
    parts["other languages"] = before.identified != "en"
    rows = []
    for name in CORPORA[:3]:
        data = _rows(labelled_set(name, "develop").sample(2000, random_state=0), "insult")
        started = time.process_time()
        model = Classifier(train(load_recipe("default"), data, base=Base(base.classifier)).bundle)
        seconds = time.process_time() - started
        lost = right & (model.judge(posts).flagged != cases.flagged)
        counts = (f"{(lost & part).sum()} of {(right & part).sum():,}" for part in parts.values())
        rows.append([name, f"{seconds:.0f}", *counts])
    header = ["corpus", "CPU-seconds", *parts]
    return [ResultTable("Cases that the starter gets right, and that are then wrong", header, rows)]


def _trial(name: str, size: int, seed: int) -> Figures:
    pool, test = _halves(name)
    labelled = pool if size >= len(pool) else _sample(pool, size, seed)
    recipe, base = load_recipe("default"), starter_base()
    scores = (
        base.scores(test).overall,
        scores_after(adapt(recipe, base, labelled, seed).bundle, test).overall,
        fit(recipe, labelled, seed).judge(test.posts).score,
    )
    figures = map(partial(average_precision, test.abusive), scores)
    return {"labels": len(labelled), **dict(zip(MODELS, figures, strict=True))}


def _sample(pool: Dataset, size: int, seed: int) -> Dataset:
    """With the corpus's share of abuse, so that even a hundred rows hold some."""
    rows = pool.take(hold_out(pool, min(1.2 * size / len(pool), 1), seed)[1])
    return rows.take(np.random.default_rng(seed).permutation(len(rows))[:size])


@cache
def _halves(name: str) -> tuple[Dataset, Dataset]:
    """Labels come from one half. Test rows come from the other, and repeat none of the first."""
    halves = [labelled_set(name, half) for half in ("develop", "report")]
    halves = [half.sample(min(len(half), _MOST_ROWS), random_state=0) for half in halves]
    both = _rows(pd.concat(halves), "abusive")
    first = np.arange(len(both)) < len(halves[0])
    unseen = ~np.isin(both.duplicate_ids, both.duplicate_ids[first])
    return both.take(first), both.take(unseen)


def _rows(table: pd.DataFrame, label: str) -> Dataset:
    posts, labels = [Post(text=text) for text in table.text], [(label,) * a for a in table.abusive]
    return Dataset.of(PostBatch(posts, labels, [1.0] * len(table), [""] * len(table)), [label])


def _means(trials: pd.DataFrame) -> list[str]:
    return [f"{trials[model].mean():.3f}" for model in MODELS]


def _lead(trials: pd.DataFrame, rival: str) -> str:
    leads = trials["adapted"] - trials[rival]
    return f"{leads.mean():+.3f} ± {leads.sem():.3f}"


if __name__ == "__main__":
    for part in (curves, kept):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            for table in part():
                print_markdown(table)
