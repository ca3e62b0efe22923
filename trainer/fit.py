"""Fits a recipe to training rows, and chooses its thresholds. No test row is seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from upstander.measuring.drift import score_counts
from upstander.measuring.figures import average_precision, ratio
from upstander.measuring.thresholds import Target, choose_thresholds
from upstander.schemas.card import Reference
from upstander.schemas.classes import is_abuse
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import Post
from upstander.scoring.bundles.bundle import Bundle, Trees
from upstander.scoring.bundles.trees import Forest
from upstander.scoring.classifier import Classifier
from upstander.scoring.deciding import decide
from upstander.scoring.results import Judgement
from upstander.trainer.dataset import Dataset, hold_out, validation_splits
from upstander.trainer.inputs import Inputs, training_inputs
from upstander.trainer.jobs import ProgressCallback, silent
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.models.interface import FittedEstimator, link
from upstander.trainer.recipe import Recipe

_ROUNDING = 1e-3
_MIN_FOR_F1 = 10


@dataclass(frozen=True)
class FittedModel:
    """A recipe's model, which can judge posts and, if it is servable, be made into a bundle."""

    name: str
    classes: tuple[str, ...]
    inputs: Inputs
    estimator: FittedEstimator
    thresholds: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def bundle(self) -> Bundle:
        head = self.estimator.head
        if head is None:
            raise ValueError("A model that is made of its training rows has no bundle.")
        return self.inputs.bundle(
            head, name=self.name, classes=self.classes, thresholds=self.thresholds, notes=self.notes
        )

    @cached_property
    def classifier(self) -> Classifier | None:
        return Classifier(self.bundle()) if self.estimator.head else None

    def judge(self, posts: Sequence[Post], *, evidence: bool = False) -> Judgement:
        """Score as the worker would. Only a model with no bundle is scored by its library."""
        if self.classifier:
            return self.classifier.judge(posts, evidence=evidence)
        probabilities = self.estimator.predict_proba(self.inputs.matrix(posts))
        scores = probabilities[:, : len(self.classes)]
        abuse = scores[:, list(map(is_abuse, self.classes))]
        are_exclusive = probabilities.shape != scores.shape  # and harmless has the last column
        return Judgement(
            model=self.name,
            classes=self.classes,
            thresholds=self.thresholds,
            score=abuse.sum(axis=1) if are_exclusive else abuse.max(axis=1, initial=0),
            scores=scores,
            over=decide(scores, self.classes, self.thresholds),
            unreadable=np.zeros(len(posts), bool),
            words=0,
            unknown_words=0,
            evidence=np.empty((0, 4), np.int64),
            second_stage=np.zeros(len(posts), bool),
            texts=[post.text for post in posts],
            identified=np.full(len(posts), ""),
        )


def fit(
    recipe: Recipe, data: Dataset, seed: int, progress: ProgressCallback = silent
) -> FittedModel:
    """Fit a model, and choose its thresholds on rows that it was not fitted on.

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
    thresholds, notes = dict.fromkeys(data.classes, settings.value), list[str]()
    if target:
        scores = scores if refit else model.judge(held.posts).scores
        thresholds, notes = thresholds_for(target, held, scores)
    if len(recipe.model.candidates) > 1:
        searched = ", ".join(f"{key} = {chosen[key]}" for key in recipe.model.search)
        notes.insert(0, f"Validation chose {searched}.")
    return replace(model, thresholds=thresholds, notes=tuple(notes))


def with_reference(bundle: Bundle, unseen: Judgement) -> Bundle:
    """Record what ordinary traffic looks like, for drift and for telling unreadable posts."""
    reference = Reference(
        score_shares=tuple(score_counts(unseen.score) / len(unseen)),
        unknown_word_share=ratio(unseen.unknown_words, unseen.words) or 0,
    )
    return bundle.with_card(reference=reference)


def thresholds_for(
    target: Target, held: Dataset, scores: NDArray[np.float64]
) -> tuple[dict[str, float], list[str]]:
    """The thresholds, and what the user should know of them."""
    sample = held.classes, scores, held.truth
    choice = choose_thresholds(target, *sample, weights=held.uneven_weights)
    thresholds = dict(choice.thresholds)
    notes = [f"Thresholds aim at {target}, on {len(held):,} validation rows.", *choice.notes]
    if target.kind == "false_alarm_rate":
        sure = choice.guaranteed
        notes.append(f"That target {'holds with 95% confidence' if sure else 'is approximate'}.")
    if target.kind == "f1":
        # To catch its two or three rows, a rare class would take any number of false alarms.
        shared = choose_thresholds(
            replace(target, overall=True), *sample, weights=held.uneven_weights
        )
        for name, rows in zip(held.classes, held.truth.T, strict=True):
            if rows.sum() < _MIN_FOR_F1 or name not in thresholds:
                thresholds[name] = max(thresholds.get(name, 0), shared.thresholds.get(name, 0.5))
    notes += [f"So {name} flags nothing." for name in held.classes if name not in thresholds]
    return thresholds, notes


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
            parts.append(model.judge(data.take(held).posts).scores)
            progress("Validating", len(parts), len(splits) * len(candidates))
    validated = data.take(np.concatenate([held for _, held in splits]))
    scores = [np.vstack(parts[place :: len(candidates)]) for place in range(len(candidates))]
    best = int(np.argmax([_validation_score(validated, table) for table in scores]))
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
    inputs, training_set = training_inputs(recipe, data, seed, progress)
    for settings in candidates:
        estimator = KINDS[recipe.model.kind].fit(settings, training_set, seed, progress)
        _check_head(estimator, training_set.matrix[:: max(len(training_set.strata) // 200, 1)])
        yield FittedModel(recipe.name, data.classes, inputs, estimator)


def _check_head(estimator: FittedEstimator, sample: csr_matrix) -> None:
    """Refuse a model that a bundle can't express, such as one with another activation."""
    if estimator.head is None:
        return
    expected = estimator.predict_proba(sample)
    if not np.isfinite(expected).all():
        raise UpstanderError("The model's weights overflowed; scale its columns, or learn slower.")
    if isinstance(estimator.head, Trees):
        logits = Forest(estimator.head.arrays, sample.shape[1], expected.shape[1]).predict(sample)
    else:
        (weights, bias), *rest = estimator.head.layers
        logits = sample @ weights + bias
        for weights, bias in rest:
            logits = logits.clip(0) @ weights + bias
    if not np.allclose(link(logits, estimator.head.output), expected, atol=_ROUNDING):
        raise UpstanderError(
            "A bundle would not score as this model does; remove the [model] settings that "
            "change its form, such as an activation, a booster or an objective."
        )
