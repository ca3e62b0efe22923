"""Fitting a correction, and choosing by cross-validation how far to trust the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from upstander.scoring.models.adapted import base_logits
from upstander.trainer.adapting.base import Base
from upstander.trainer.adapting.draft import Draft
from upstander.trainer.adapting.regression import Examples, Weights, fit_weights
from upstander.trainer.adapting.rehearsal import rehearsal_rows
from upstander.trainer.adapting.tasks import Task, languages_taught, tasks_of, unlabelled
from upstander.trainer.cores import in_threads
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.data.splits import validation_splits
from upstander.trainer.features.inputs import Inputs, fit_inputs
from upstander.trainer.progress import ProgressCallback
from upstander.trainer.recipes import Recipe

_VARIANCES = (1.0, 4.0)
_SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)
_STANDARD_ERRORS = 1.28  # by which a correction must beat the base alone
_ROWS_AT_FULL_REHEARSAL = 1000  # in a larger file, a rehearsed sentence weighs more than a row
_WEIGHT_OF_INSULTS = 4  # among the sentences, since there are few


class Trust(NamedTuple):
    """The variance of the weights' prior, and the share of the fitted correction that is used."""

    variance: float
    share: float


NO_TRUST = Trust(0.0, 0.0)


class Fold(NamedTuple):
    """A draft, and the rows and rehearsed sentences that it was not fitted on."""

    draft: Draft
    held: Dataset
    sentences: Dataset


@dataclass(frozen=True)
class Fit:
    draft: Draft  # fitted on every row
    trusts: Mapping[Task, Trust]
    folds: list[Fold]


@dataclass(frozen=True)
class _Fitted:
    """Each task's weights, for each variance."""

    inputs: Inputs
    weights: Mapping[Task, Mapping[float, Weights]]

    def at(self, task: Task, trust: Trust) -> Weights:
        return self.weights[task][0].towards(self.weights[task][trust.variance], trust.share)

    def draft(self, base: Base, languages: tuple[str, ...], trusts: Mapping[Task, Trust]) -> Draft:
        """A class of the base that earned no trust is left exactly as it was."""
        weights = {task: self.at(task, trust) for task, trust in trusts.items()}
        for task, trust in trusts.items():
            if task.corrects_a_class and trust == NO_TRUST:
                weights[task] = weights[task].copying(task.start)
        return Draft(base, self.inputs, weights, languages)


def score_ahead(base: Base, data: Dataset, progress: ProgressCallback) -> None:
    """Have the base score all that a fit to these rows, or to some of them, will ask of it."""
    base.scores(data, progress)
    rehearsal_rows(base, data.classes, languages_taught(data, base))


def fit_correction(
    recipe: Recipe, base: Base, data: Dataset, seed: int, progress: ProgressCallback
) -> Fit:
    """The recipe gives the terms and columns."""
    tasks, languages = tasks_of(data, base), languages_taught(data, base)
    sentences = rehearsal_rows(base, data.classes, languages)
    splits = validation_splits(data, recipe.thresholds.validation, seed)

    def fit(
        rows: Dataset, rehearsed: Dataset, variances: Mapping[Task, Sequence[float]]
    ) -> _Fitted:
        inputs = fit_inputs(recipe, rows, seed)
        both = Dataset.concatenate([rows, rehearsed])
        matrix = inputs.matrix(both.texts, both.features)
        examples = {task: _examples(base, task, both, matrix, len(rows)) for task in tasks}
        jobs = [(task, variance) for task in tasks for variance in {0.0, *variances[task]}]
        fits = in_threads(lambda job: fit_weights(examples[job[0]], job[0].start, job[1]), jobs)
        weights: dict[Task, dict[float, Weights]] = {task: {} for task in tasks}
        for (task, variance), fitted in zip(jobs, fits, strict=True):
            weights[task][variance] = fitted
        return _Fitted(inputs, weights)

    trials, candidates = [], [NO_TRUST, *map(Trust._make, product(_VARIANCES, _SHARES))]
    losses: dict[Task, list[NDArray[np.float64]]] = {task: [] for task in tasks}
    for number, split in enumerate(splits):
        progress("Validating", number, len(splits))
        rest, held = map(data.take, split)
        unseen = sentences.duplicate_ids % max(len(splits), 2) == number
        fitted = fit(rest, sentences.take(~unseen), dict.fromkeys(tasks, _VARIANCES))
        matrix = fitted.inputs.matrix(held.texts, held.features)
        for task in tasks:
            examples = _examples(base, task, held, matrix, len(held))
            losses[task].append(np.array([fitted.at(task, t).losses(examples) for t in candidates]))
        trials.append((fitted, held, sentences.take(unseen)))
    trusts = {task: candidates[_best(np.hstack(losses[task]))] for task in tasks}

    progress("Fitting the model", 0, 1)
    final = fit(data, sentences, {task: [trust.variance] for task, trust in trusts.items()})
    folds = [Fold(fitted.draft(base, languages, trusts), *unseen) for fitted, *unseen in trials]
    return Fit(final.draft(base, languages, trusts), trusts, folds)


def _examples(base: Base, task: Task, rows: Dataset, matrix: csr_matrix, own: int) -> Examples:
    """The first `own` rows are the file's, and the rest are rehearsed sentences."""
    # An export's weights differ a thousandfold, which would leave only a few rows to learn from.
    weights = np.sqrt(rows.weights) / np.sqrt(rows.weights[:own]).mean()
    weights[own:] = np.sqrt(own / _ROWS_AT_FULL_REHEARSAL)
    weights[own:][rows.abusive[own:]] *= _WEIGHT_OF_INSULTS
    weights[unlabelled(rows, base, task.classes[0])] = 0
    # The sentences are there for their words. They must not teach that `identity_attack` is a
    # sign of harmlessness, so their logits get the usual gaps between outputs.
    logits = base_logits(base.scores(rows))
    start = logits[:, [task.start]]
    logits[own:] = start[own:] + np.median((logits - start)[:own], axis=0)
    truth = rows.truth[:, list(map(rows.classes.index, task.classes))]
    weights[own:] *= (truth.any(axis=1) == rows.abusive)[own:]  # an insult says nothing of spam
    return Examples(matrix, logits, truth, weights, own)


def _best(losses: NDArray[np.float64]) -> int:
    """Of candidates by rows. The first is kept unless the best beats it by more than noise."""
    best = int(losses.sum(axis=1).argmin())
    gains = losses[0] - losses[best]
    return best if gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)) else 0
