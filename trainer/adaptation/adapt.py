"""From a base model and labelled rows to an adapted model with thresholds."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from threadpoolctl import threadpool_limits

from upstander.measuring.figures import ConfusionMatrix, any_abuse, paired_interval, ratio
from upstander.measuring.thresholds import Target
from upstander.schemas.card import ScoreCap
from upstander.schemas.classes import abuse_among, general_class
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.models.adapted import logits_of
from upstander.trainer.adaptation.base import Base
from upstander.trainer.adaptation.correction import (
    UncalibratedCorrection,
    Validation,
    fit_correction,
)
from upstander.trainer.dataset import Dataset, hold_out
from upstander.trainer.evaluation.evaluator import LabelError
from upstander.trainer.fit import thresholds_for
from upstander.trainer.jobs import ProgressCallback, silent
from upstander.trainer.reader.names import listed
from upstander.trainer.recipe import Recipe

ADAPTED = "adapted"
_UNCHANGED = "The rows teach nothing that the base doesn't know, so it scores as it did."
_SENTENCES_PASSED = 0.98
_LEVEL = 0.8  # of an interval, so that one end of it holds with 90%
_ROUNDING = 1e-5


class AdaptedModel(NamedTuple):
    bundle: Bundle
    label_errors: list[LabelError]  # among the validation rows


def adapt(
    recipe: Recipe, base: Base, data: Dataset, seed: int, progress: ProgressCallback = silent
) -> AdaptedModel:
    """Adapt a base, with the recipe's terms, columns and target for thresholds.

    1. Score every row with the base.
    2. Fit a correction, as strong as cross-validation supports.
    3. Choose thresholds on rows that the model scoring them was not fitted on. A false-alarm
       target holds only for the very model that was measured, so it keeps its rows aside.
    4. Leave out of the correction any class that it would not change.
    """
    base.scores(data, progress)
    target, aside = recipe.thresholds.as_target or Target(), None
    if target.kind == "false_alarm_rate":
        data, aside = map(data.take, hold_out(data, recipe.thresholds.validation, seed))
    with threadpool_limits(1):  # sums over several threads would vary with the machine
        correction, improved, validation = fit_correction(recipe, base, data, aside, seed, progress)
    overruled = base.overruled_classes(data)
    chosen, notes = _choose_thresholds(target, base, validation, overruled, seed)

    changed = {
        task: weights
        for task, weights in correction.weights.items()
        if task in improved
        or any(chosen.get(name) != base.thresholds.get(name) for name in task.classes)
    }
    if changed:
        bundle = _bundle(replace(correction, weights=changed), chosen, overruled, notes)
    else:
        bundle = base.classifier.bundle.with_card(thresholds=base.thresholds, notes=[_UNCHANGED])
    return AdaptedModel(bundle, validation.label_errors())


def _bundle(
    correction: UncalibratedCorrection,
    chosen: Mapping[str, float],
    overruled: list[str],
    notes: list[str],
) -> Bundle:
    """Give the correction its thresholds. A base's class keeps its own, and its logit is shifted.

    So posts in other languages, which get no correction, are decided as they were.
    """
    old, taught = correction.base.thresholds, correction.classes
    shifts = {name: _shift(chosen[name], old[name]) for name in chosen.keys() & old.keys()}
    thresholds = {**chosen, **{n: old[n] for n in old if n in chosen or n not in taught}}
    caps = {}
    if (general := general_class(taught)) and general in chosen:
        caps = {
            name: ScoreCap(taught=general, shift=_shift(thresholds[general], old[name]))
            for name in overruled
        }
    notes = [f"Learnt {listed(taught)}, for posts in {listed(correction.languages)}.", *notes]
    if caps:
        notes.append(f"In those posts, {listed(caps)} will flag only what {general!r} does.")
    if kept := [name for name in old if name not in (*taught, *caps)]:
        notes.append(f"Kept {listed(kept)} as in the base, and all classes in other languages.")
    finished = replace(correction, shifts=shifts, caps=caps)
    return finished.bundle(name=ADAPTED, thresholds=thresholds, notes=tuple(notes))


def _shift(score: float, to: float) -> float:
    return float(logits_of(to) - logits_of(score))


def _choose_thresholds(
    target: Target, base: Base, validation: Validation, overruled: Collection[str], seed: int
) -> tuple[dict[str, float], list[str]]:
    """Thresholds for the file's classes, on the correction's scale, and notes.

    A stated target is met. With the default, F1, the base's line stays unless the rows show that
    another is better, and none is moved so low that it flags the rehearsed sentences.
    """
    rows, scores = validation.rows, _decidable_scores(target, base, validation, overruled)
    thresholds, notes = thresholds_for(target, rows, scores)
    if target.kind != "f1":
        return thresholds, notes
    for place, name in enumerate(rows.classes):
        of_sentences = validation.sentence_scores[:, place]
        floor = float(np.quantile(of_sentences, _SENTENCES_PASSED)) if len(of_sentences) else 0
        best = thresholds[name] = max(thresholds[name], floor)
        applied = validation.scores[validation.applies, place]
        if (usual := _as_the_base(base, rows.take(validation.applies), name, applied)) is None:
            continue
        truth = rows.truth[:, place]
        before, after = (partial(_kappa, truth, scores[:, place] >= at) for at in (usual, best))
        gain = paired_interval(before, after, rows.weights, seed, _LEVEL)
        if not gain or gain[0] <= 0:
            thresholds[name] = max(usual, floor)
    return thresholds, notes


def _decidable_scores(
    target: Target, base: Base, validation: Validation, overruled: Collection[str]
) -> NDArray[np.float64]:
    """The validation scores, with 0 or 1 where the base decides, whatever the new thresholds."""
    rows, applies, scores = validation.rows, validation.applies, validation.scores.copy()
    flags = dict(zip(base.classes, base.flags(rows).T, strict=True))
    for place, name in enumerate(rows.classes):
        scores[:, place] = np.where(applies, scores[:, place], flags.get(name, False))
        if target.kind == "f1":
            scores[base.unlabelled(rows, name), place] = 0
    if target.overall:
        for name in set(abuse_among(base.classes)) - set(rows.classes):
            scores[flags[name] & ~(applies & (name in overruled)), 0] = 1
    return scores


def _as_the_base(base: Base, rows: Dataset, name: str, scores: NDArray[np.float64]) -> float | None:
    """The score that a typical post gets where the base is about to flag it."""
    before = base.scores(rows)
    of_abuse = [base.thresholds[abuse] for abuse in abuse_among(base.thresholds)]
    if not len(rows):
        return None
    if name in base.thresholds:
        old, threshold = before.by_class[:, base.classes.index(name)], base.thresholds[name]
    elif name == general_class(rows.classes) and of_abuse:
        old, flagged = before.overall, any_abuse(base.flags(rows), base.classes)
        threshold = max(*of_abuse, float(np.quantile(old, 1 - flagged.mean())))
    else:
        return None
    if np.allclose(scores, old, atol=_ROUNDING) or np.ptp(old) < _ROUNDING:
        return threshold
    new, beyond = logits_of(scores), logits_of(old) - logits_of(threshold)
    slope = max(np.polyfit(beyond, new, 1)[0], 0)
    return float(expit(np.median(new - slope * beyond)))


def _kappa(
    truth: NDArray[np.bool_], flagged: NDArray[np.bool_], weights: NDArray[np.float64]
) -> float | None:
    """Agreement beyond chance. Unlike F1, it gains nothing from flagging all of a noisy file."""
    cells = ConfusionMatrix.of(truth, flagged, weights)
    right = cells.true_positives * cells.true_negatives
    wrong = cells.false_positives * cells.false_negatives
    passed = cells.posts - cells.flagged
    return ratio(2 * (right - wrong), cells.flagged * cells.harmless + cells.abusive * passed)
