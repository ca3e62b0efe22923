"""From a recipe and training rows to a model with thresholds. It never sees a test row."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from upstander.measuring.figures import average_precision
from upstander.measuring.thresholds import FEW_POSTS
from upstander.schemas.card import Output
from upstander.schemas.errors import UpstanderError
from upstander.trainer.augmentation import augment
from upstander.trainer.balancing import balance
from upstander.trainer.dataset import Dataset, numbered
from upstander.trainer.inputs import Inputs, fit_inputs
from upstander.trainer.model import Model, check_head
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.models.lesson import Lesson
from upstander.trainer.progress import Progress, silent
from upstander.trainer.recipes import Recipe
from upstander.trainer.splits import hold_out, stratified_folds
from upstander.trainer.thresholding import thresholds_for

_ENOUGH_VALIDATION_ROWS = 5000
_ENOUGH_ROWS_TO_CHOOSE_BY = 100_000
_WATCHED_SHARE = 0.1


def fit(recipe: Recipe, data: Dataset, seed: int, progress: Progress = silent) -> Model:
    """Thresholds come from rows that the model scoring them was not fitted on.

    With `refit`, those are folds, and the final model learns from every row. A false-alarm target
    holds only for the very model that was measured, so it always keeps its rows aside.
    """
    settings, target = recipe.thresholds, recipe.thresholds.aim
    refit = target is not None and settings.refit and target.kind != "false_alarm_rate"
    rest = held = data
    if target and not refit:
        rest, held = map(data.take, hold_out(data, settings.validation, seed))
    chosen, scores = recipe.model.candidates[0], np.empty((0, len(data.classes)))
    with threadpool_limits(1):  # sums over several threads would vary with the machine
        if refit or len(recipe.model.candidates) > 1:
            chosen, validated, scores = _cross_validate(recipe, rest, seed, progress)
            held = validated if refit else held
        progress("Fitting the model", 0, 1)
        [model] = _fit_each(recipe, [chosen], rest, seed, progress)
    if target is None:
        return replace(model, thresholds=dict.fromkeys(data.classes, settings.value))
    thresholds, notes = thresholds_for(target, held, scores if refit else model.judge(held).scores)
    return replace(model, thresholds=thresholds, notes=tuple(notes))


def _cross_validate(
    recipe: Recipe, data: Dataset, seed: int, progress: Progress
) -> tuple[dict[str, Any], Dataset, NDArray[np.float64]]:
    """The best of the recipe's settings, the rows that say so, and its scores for them."""
    candidates = recipe.model.candidates
    if len(data) > 2 * _ENOUGH_ROWS_TO_CHOOSE_BY:
        sample = data.take(hold_out(data, _ENOUGH_ROWS_TO_CHOOSE_BY / len(data), seed)[1])
        data = sample if sample.truth.sum(axis=0).min() >= FEW_POSTS else data
    folds = round(1 / recipe.thresholds.validation)
    splits = [
        (rest, held)
        for rest, held in stratified_folds(data, folds, seed)
        if len(held) and _absent(data.take(rest)) is None
    ][: int(np.ceil(_ENOUGH_VALIDATION_ROWS * folds / len(data)))]
    if not splits:
        raise UpstanderError("There are too few distinct rows to validate a model on; add rows.")
    parts: list[NDArray[np.float64]] = []
    progress("Validating", 0, len(splits) * len(candidates))
    for rest, held in splits:
        for model in _fit_each(recipe, candidates, data.take(rest), seed, silent):
            parts.append(model.judge(data.take(held)).scores)
            progress("Validating", len(parts), len(splits) * len(candidates))
    validated = data.take(np.concatenate([held for _, held in splits]))
    scores = [np.vstack(parts[place :: len(candidates)]) for place in range(len(candidates))]
    best = int(np.argmax([_merit(validated, each) for each in scores]))
    return candidates[best], validated, scores[best]


def _merit(data: Dataset, scores: NDArray[np.float64]) -> float:
    return sum(average_precision(*pair) or 0 for pair in zip(data.truth.T, scores.T, strict=True))


def _fit_each(
    recipe: Recipe, candidates: list[dict[str, Any]], data: Dataset, seed: int, progress: Progress
) -> Iterator[Model]:
    inputs, lesson = _prepare(recipe, data, seed, progress)
    for settings in candidates:
        learned = KINDS[recipe.model.kind].learn(settings, lesson, seed, progress)
        check_head(learned, lesson.matrix[:: max(len(lesson.strata) // 200, 1)])
        yield Model(recipe.name, data.classes, inputs, learned, settings)


def _prepare(recipe: Recipe, data: Dataset, seed: int, progress: Progress) -> tuple[Inputs, Lesson]:
    if (absent := _absent(data)) is not None:
        raise UpstanderError(f"No {absent} row is left to train on in one split; add such rows.")
    output: Output = "softmax" if len(data.classes) > 1 and data.exclusive else "sigmoid"
    if recipe.balancing.drop_duplicates:
        rows = numbered(zip(data.twins, map(bytes, data.truth), strict=True))
        data = data.take(np.unique(rows, return_index=True)[1])
    aside = None
    if KINDS[recipe.model.kind].watches:
        data, aside = map(data.take, hold_out(data, _WATCHED_SHARE, seed))
    # The vocabulary comes before the variants, which would make any rare word look common.
    inputs = fit_inputs(recipe, data, seed)

    def lesson_of(rows: Dataset, texts: list[str]) -> Lesson:
        weights = rows.weights / rows.weights.mean() if np.ptp(rows.weights) else None
        return Lesson(inputs.matrix(texts, rows.features), rows.truth, rows.strata, weights, output)

    texts = data.texts
    if recipe.augmentation:
        texts += augment(recipe.augmentation, texts * recipe.augmentation.copies, seed, progress)
        data = data.take(np.arange(len(texts)) % len(data))
    lesson = balance(recipe.balancing, lesson_of(data, texts), seed)
    return inputs, replace(lesson, watched=lesson_of(aside, aside.texts) if aside else None)


def _absent(data: Dataset) -> str | None:
    present = [*data.truth.sum(axis=0), not data.abusive.all()]
    names = (*data.classes, "harmless")
    return next((name for name, found in zip(names, present, strict=True) if not found), None)
