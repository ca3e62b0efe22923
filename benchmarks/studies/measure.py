"""What the studies' tables share: one trial of a recipe, and a cache of finished trials."""

import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from starter import CACHE
from upstander.measuring.thresholds import ALL
from upstander.schemas.post import Post
from upstander.scoring.bundles.bundle import Bundle, load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.deciding import decide
from upstander.scoring.models.adapted import Correction
from upstander.scoring.models.model import Scores
from upstander.scoring.results import Judgement
from upstander.trainer.adaptation.adapt import adapt
from upstander.trainer.adaptation.base import Base
from upstander.trainer.dataset import Dataset, hold_out
from upstander.trainer.evaluation.evaluator import evaluate
from upstander.trainer.fit import fit
from upstander.trainer.recipe import Recipe
from upstander.trainer.report.tables import ResultTable

RESULTS = CACHE / "studies"
AT_A_HALF = {"target": "fixed", "value": 0.5}  # the studies take each classifier's own answer

Figures = dict[str, Any]
Trial = Callable[[Recipe, Dataset, Dataset, int], Figures]


def cached(name: str, work: Callable[[], Figures]) -> Figures:
    """Delete the folder to measure again."""
    path = RESULTS / f"{re.sub(r'[^a-z0-9]+', '-', name.lower())}.json"
    if not path.exists():
        RESULTS.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def adapted_trial(recipe: Recipe, rest: Dataset, test: Dataset, seed: int) -> Figures:
    bundle = adapt(recipe, starter_base(), rest, seed).bundle
    card, scores = bundle.card, scores_after(bundle, test)
    judged = replace(
        starter_base().classifier.judge([Post("")] * len(test), evidence=False),
        classes=card.classes,
        thresholds=card.thresholds,
        score=scores.overall,
        scores=scores.by_class,
        over=decide(scores.by_class, card.classes, card.thresholds),
    )
    return _figures(test, judged)


def trial(recipe: Recipe, rest: Dataset, test: Dataset, seed: int) -> Figures:
    started = time.process_time()
    model = fit(recipe, rest, seed)
    model.judge(test.posts[:1])  # builds the classifier
    fitted = time.process_time()
    judged = model.judge(test.posts)
    times = {"train_s": fitted - started, "predict_s": time.process_time() - fitted}
    return _figures(test, judged) | times


def _figures(test: Dataset, judged: Judgement) -> Figures:
    evaluation = evaluate(test, judged)
    likeliest = {"likeliest": evaluation.likeliest_accuracy}
    return evaluation.outcomes[ALL].figures() | likeliest


@cache
def starter_base() -> Base:
    return Base(Classifier(load_starter()))


def scores_after(bundle: Bundle, data: Dataset) -> Scores:
    """Those of a model that was built on the starter, without running the starter again."""
    scores, card = starter_base().scores(data), bundle.card.adaptation
    features = [post.features for post in data.posts]
    return Correction(bundle, card).apply(scores, data.texts, features) if card else scores


def over_seeds(
    name: str, recipe: Recipe, data: Dataset, share: float, seeds: int, run: Trial = trial
) -> list[Figures]:
    """Each seed draws its own test rows."""

    def with_seed(seed: int) -> Figures:
        rest, test = map(data.take, hold_out(data, share, seed))
        return cached(f"{name} {seed}", lambda: run(recipe, rest, test, seed))

    return [with_seed(seed) for seed in range(seeds)]


def mean(trials: Sequence[Figures], key: str) -> float:
    return float(np.mean([figures[key] or 0 for figures in trials]))


def print_markdown(result: ResultTable) -> None:
    rows = [result.header, ["---"] * len(result.header), *result.rows]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    print(
        "\n\n".join(filter(None, [f"### {result.title}", table, result.note])),
        end="\n\n",
        flush=True,
    )
