"""From a base model and labelled rows to an adapted model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from upstander.measuring.thresholds import Target
from upstander.schemas.card import Ceiling
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.models.adapted import logits_of
from upstander.trainer.adapting.base import Base
from upstander.trainer.adapting.draft import Draft
from upstander.trainer.adapting.fitting import NO_TRUST, fit_correction
from upstander.trainer.adapting.tasks import general_class, overruled_classes
from upstander.trainer.adapting.thresholds import choose_thresholds
from upstander.trainer.adapting.validation import Validation
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.data.splits import hold_out
from upstander.trainer.evaluation.suspects import SuspectLabel
from upstander.trainer.progress import ProgressCallback, silent
from upstander.trainer.reading.names import listed
from upstander.trainer.recipes import Recipe

ADAPTED = "adapted"
_UNCHANGED = "The rows teach nothing that the base doesn't know, so it scores as it did."


@dataclass(frozen=True)
class AdaptedModel:
    bundle: Bundle
    suspects: list[SuspectLabel]  # among the validation rows


def adapt(
    recipe: Recipe, base: Base, data: Dataset, seed: int, progress: ProgressCallback = silent
) -> AdaptedModel:
    """The recipe gives the terms, the columns and the thresholds' target.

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
        fit = fit_correction(recipe, base, data, seed, progress)
    folds = [fit.folds[0]._replace(draft=fit.draft, held=aside)] if aside else fit.folds
    validation, overruled = Validation.of(folds), overruled_classes(data, base)
    chosen, notes = choose_thresholds(target, base, validation, overruled, seed)

    changed = {
        task: weights
        for task, weights in fit.draft.weights.items()
        if fit.trusts[task] != NO_TRUST
        or any(chosen.get(name) != base.thresholds.get(name) for name in task.classes)
    }
    if changed:
        bundle = _bundle(replace(fit.draft, weights=changed), chosen, overruled, notes)
    else:
        bundle = base.classifier.bundle.with_card(thresholds=base.thresholds, notes=[_UNCHANGED])
    return AdaptedModel(bundle, validation.suspects())


def _bundle(
    draft: Draft, chosen: Mapping[str, float], overruled: list[str], notes: list[str]
) -> Bundle:
    """A class of the base keeps its threshold, and its logit is shifted to meet it.

    So posts in other languages, which get no correction, are decided as they were.
    """
    old, taught = draft.base.thresholds, draft.classes
    shifts = {name: _shift(chosen[name], old[name]) for name in chosen.keys() & old.keys()}
    thresholds = {**chosen, **{n: old[n] for n in old if n in chosen or n not in taught}}
    ceilings = {}
    if (general := general_class(taught)) and general in chosen:
        ceilings = {
            name: Ceiling(taught=general, shift=_shift(thresholds[general], old[name]))
            for name in overruled
        }
    notes = [f"Learnt {listed(taught)}, for posts in {listed(draft.languages)}.", *notes]
    if ceilings:
        notes.append(f"In those posts, {listed(ceilings)} will flag only what {general!r} does.")
    if kept := [name for name in old if name not in (*taught, *ceilings)]:
        notes.append(f"Kept {listed(kept)} as in the base, and all classes in other languages.")
    finished = replace(draft, shifts=shifts, ceilings=ceilings)
    return finished.bundle(name=ADAPTED, thresholds=thresholds, notes=tuple(notes))


def _shift(score: float, to: float) -> float:
    return float(logits_of(to) - logits_of(score))
