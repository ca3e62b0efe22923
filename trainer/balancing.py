"""Evens out the classes of the training rows."""

from dataclasses import replace

import numpy as np

from upstander.schemas.errors import UpstanderError, import_extra
from upstander.trainer.models.lesson import Lesson
from upstander.trainer.recipes.recipe import Balancing


def balance(settings: Balancing, lesson: Lesson, seed: int) -> Lesson:
    if settings.method == "none":
        return lesson
    if settings.method == "class-weights":
        return replace(lesson, weights=lesson.row_weights(balanced=True))
    if (lesson.truth.sum(axis=1) > 1).any() or lesson.weights is not None:
        raise UpstanderError(
            f"{settings.method} needs unweighted rows that are each in one class; "
            'set balancing.method = "class-weights".'
        )
    if settings.method == "undersample":
        sampler = import_extra("imblearn.under_sampling", "recipes").RandomUnderSampler()
    else:
        library = import_extra("imblearn.over_sampling", "recipes")
        neighbours = min(settings.neighbours, int(np.bincount(lesson.strata).min()) - 1)
        sampler = (
            library.SMOTE(k_neighbors=neighbours) if neighbours else library.RandomOverSampler()
        )
    matrix, strata = sampler.set_params(random_state=seed).fit_resample(
        lesson.matrix, lesson.strata
    )
    matrix.eliminate_zeros()
    truth = np.equal.outer(strata, np.arange(lesson.truth.shape[1]))
    return replace(lesson, matrix=matrix, truth=truth, strata=strata)
