"""Where the file's moderators draw the line, as far as held-out rows can show it."""

from collections.abc import Collection
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from upstander.measuring.bootstrap import paired_interval
from upstander.measuring.decided import any_abuse
from upstander.measuring.figures import ConfusionMatrix, ratio
from upstander.measuring.thresholds import Target
from upstander.schemas.abuse import abuse_among
from upstander.scoring.models.adapted import logits_of
from upstander.trainer.adapting.base import Base
from upstander.trainer.adapting.tasks import general_class, unlabelled
from upstander.trainer.adapting.validation import Validation
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.fitting.thresholds import thresholds_for

_SENTENCES_PASSED = 0.98
_LEVEL = 0.8  # of an interval, so that one end of it holds with 90%
_ROUNDING = 1e-5


def choose_thresholds(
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
        own = validation.scores[validation.applies, place]
        if (usual := _as_the_base(base, rows.take(validation.applies), name, own)) is None:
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
    """A row that the base decides, whatever the new thresholds, scores 0 or 1."""
    rows, applies, scores = validation.rows, validation.applies, validation.scores.copy()
    flags = dict(zip(base.classes, base.flags(rows).T, strict=True))
    for place, name in enumerate(rows.classes):
        scores[:, place] = np.where(applies, scores[:, place], flags.get(name, False))
        if target.kind == "f1":
            scores[unlabelled(rows, base, name), place] = 0
    if target.overall:
        for name in set(abuse_among(base.classes)) - set(rows.classes):
            scores[flags[name] & ~(applies & (name in overruled)), 0] = 1
    return scores


def _as_the_base(base: Base, rows: Dataset, name: str, scores: NDArray[np.float64]) -> float | None:
    """The score that a typical post gets where the base is about to flag it."""
    before = base.scores(rows)
    of_abuse = [base.thresholds[one] for one in abuse_among(base.thresholds)]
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
