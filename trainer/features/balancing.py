"""Evens out the classes of the training rows."""

from dataclasses import replace

import numpy as np

from upstander.schemas.errors import UpstanderError, import_extra
from upstander.trainer.models.interface import TrainingSet
from upstander.trainer.recipes.recipe import Balancing


def balance(settings: Balancing, training_set: TrainingSet, seed: int) -> TrainingSet:
    if settings.method == "none":
        return training_set
    if settings.method == "class-weights":
        return replace(training_set, weights=training_set.row_weights(balanced=True))
    if (training_set.truth.sum(axis=1) > 1).any() or training_set.weights is not None:
        raise UpstanderError(
            f"{settings.method} needs unweighted rows that are each in one class; "
            'set balancing.method = "class-weights".'
        )
    if settings.method == "undersample":
        sampler = import_extra("imblearn.under_sampling", "recipes").RandomUnderSampler()
    else:
        library = import_extra("imblearn.over_sampling", "recipes")
        neighbours = min(settings.neighbours, int(np.bincount(training_set.strata).min()) - 1)
        sampler = (
            library.SMOTE(k_neighbors=neighbours) if neighbours else library.RandomOverSampler()
        )
    matrix, strata = sampler.set_params(random_state=seed).fit_resample(
        training_set.matrix, training_set.strata
    )
    matrix.eliminate_zeros()
    truth = np.equal.outer(strata, np.arange(training_set.truth.shape[1]))
    return replace(training_set, matrix=matrix, truth=truth, strata=strata)
