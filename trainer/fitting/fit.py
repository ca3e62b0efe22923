"""Fitting a recipe to training rows, and choosing its thresholds. No test row is seen."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from upstander.measuring.figures import average_precision
from upstander.schemas.card import Output
from upstander.schemas.errors import UpstanderError
from upstander.trainer.data.dataset import Dataset, numbered
from upstander.trainer.data.splits import hold_out, validation_splits
from upstander.trainer.features.augmentation import augment
from upstander.trainer.features.balancing import balance
from upstander.trainer.features.inputs import Inputs, fit_inputs
from upstander.trainer.fitting.fitted_model import FittedModel, check_head
from upstander.trainer.fitting.thresholds import thresholds_for
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.models.interface import TrainingSet
from upstander.trainer.progress import ProgressCallback, silent
from upstander.trainer.recipes import Recipe

_VALIDATION_SHARE = 0.1


def fit(
    recipe: Recipe, data: Dataset, seed: int, progress: ProgressCallback = silent
) -> FittedModel:
    """Thresholds come from rows that the model scoring them was not fitted on.

    With `refit`, those are folds, and the final model learns from every row. A false-alarm target
    holds only for the very model that was measured, so it always keeps its rows aside.
    """
    settings, target = recipe.thresholds, recipe.thresholds.as_target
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
    recipe: Recipe, data: Dataset, seed: int, progress: ProgressCallback
) -> tuple[dict[str, Any], Dataset, NDArray[np.float64]]:
    """The best candidate settings, the validation rows, and its scores on those rows."""
    candidates = recipe.model.candidates
    splits = validation_splits(data, recipe.thresholds.validation, seed)
    parts: list[NDArray[np.float64]] = []
    progress("Validating", 0, len(splits) * len(candidates))
    for rest, held in splits:
        for model in _fit_each(recipe, candidates, data.take(rest), seed, silent):
            parts.append(model.judge(data.take(held)).scores)
            progress("Validating", len(parts), len(splits) * len(candidates))
    validated = data.take(np.concatenate([held for _, held in splits]))
    scores = [np.vstack(parts[place :: len(candidates)]) for place in range(len(candidates))]
    best = int(np.argmax([_validation_score(validated, each) for each in scores]))
    return candidates[best], validated, scores[best]


def _validation_score(data: Dataset, scores: NDArray[np.float64]) -> float:
    return sum(average_precision(*pair) or 0 for pair in zip(data.truth.T, scores.T, strict=True))


def _fit_each(
    recipe: Recipe,
    candidates: list[dict[str, Any]],
    data: Dataset,
    seed: int,
    progress: ProgressCallback,
) -> Iterator[FittedModel]:
    inputs, training_set = _prepare(recipe, data, seed, progress)
    for settings in candidates:
        estimator = KINDS[recipe.model.kind].fit_estimator(settings, training_set, seed, progress)
        check_head(estimator, training_set.matrix[:: max(len(training_set.strata) // 200, 1)])
        yield FittedModel(recipe.name, data.classes, inputs, estimator, settings)


def _prepare(
    recipe: Recipe, data: Dataset, seed: int, progress: ProgressCallback
) -> tuple[Inputs, TrainingSet]:
    if (absent := data.absent_class) is not None:
        raise UpstanderError(f"No {absent} row is left to train on in one split; add such rows.")
    output: Output = "softmax" if len(data.classes) > 1 and data.exclusive else "sigmoid"
    if recipe.balancing.drop_duplicates:
        rows = numbered(zip(data.duplicate_ids, map(bytes, data.truth), strict=True))
        data = data.take(np.unique(rows, return_index=True)[1])
    held = None
    if KINDS[recipe.model.kind].needs_validation_set:
        data, held = map(data.take, hold_out(data, _VALIDATION_SHARE, seed))
    # The vocabulary comes before the variants, which would make any rare word look common.
    inputs = fit_inputs(recipe, data, seed)

    def training_set_of(rows: Dataset, texts: list[str]) -> TrainingSet:
        weights = rows.weights / rows.weights.mean() if np.ptp(rows.weights) else None
        matrix = inputs.matrix(texts, rows.features)
        return TrainingSet(matrix, rows.truth, rows.strata, weights, output)

    texts = data.texts
    if recipe.augmentation:
        texts += augment(recipe.augmentation, texts * recipe.augmentation.copies, seed, progress)
        data = data.take(np.arange(len(texts)) % len(data))
    training_set = balance(recipe.balancing, training_set_of(data, texts), seed)
    if held:
        training_set = replace(training_set, validation=training_set_of(held, held.texts))
    return inputs, training_set
