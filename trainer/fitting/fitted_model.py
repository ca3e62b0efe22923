"""A fitted model, which can be evaluated and made into a bundle."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix

from upstander.measuring.drift import score_counts
from upstander.measuring.figures import ratio
from upstander.schemas.card import Reference
from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.assembly import Dense, Trees, assemble
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.trees import Forest
from upstander.scoring.classifier import Classifier
from upstander.scoring.deciding import decide
from upstander.scoring.judgement import Judgement
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.features.inputs import Inputs
from upstander.trainer.models.interface import FittedEstimator, link

_ROUNDING = 1e-3


@dataclass(frozen=True)
class FittedModel:
    name: str
    classes: tuple[str, ...]
    inputs: Inputs
    estimator: FittedEstimator
    settings: Mapping[str, Any]
    thresholds: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    reference: Reference | None = None

    def with_reference(self, unseen: Dataset) -> Self:
        return replace(self, reference=reference_of(self.judge(unseen)))

    def bundle(self, **card_fields: Any) -> Bundle:
        head = self.estimator.head
        if head is None:
            raise ValueError("A model that is made of its training rows has no bundle.")
        if isinstance(head, Dense):
            (weights, bias), *rest = head.layers
            head = replace(head, layers=[(weights * self.inputs.scales[:, None], bias), *rest])
        return assemble(
            head,
            self.inputs.blocks,
            name=self.name,
            classes=self.classes,
            thresholds=self.thresholds,
            cleaning=self.inputs.cleaning,
            columns=self.inputs.columns,
            reference=self.reference,
            **card_fields,
        )

    @cached_property
    def classifier(self) -> Classifier | None:
        return Classifier(self.bundle()) if self.estimator.head else None

    def judge(self, data: Dataset, *, evidence: bool = False) -> Judgement:
        """Score as the worker would. Only a model with no bundle is scored by its library."""
        if self.classifier:
            return self.classifier.judge(data.texts, data.features, evidence=evidence)
        probabilities = self.estimator.predict_proba(self.inputs.matrix(data.texts, data.features))
        scores = probabilities[:, : len(self.classes)]
        has_harmless = probabilities.shape != scores.shape
        return Judgement(
            model=self.name,
            classes=self.classes,
            thresholds=self.thresholds,
            score=1 - probabilities[:, -1] if has_harmless else scores.max(axis=1),
            scores=scores,
            over=decide(scores, self.classes, self.thresholds),
            unreadable=np.zeros(len(data), bool),
            words=0,
            unknown_words=0,
            evidence=np.empty((0, 4), np.int64),
            second_stage=np.zeros(len(data), bool),
            texts=data.texts,
            identified=np.full(len(data), ""),
        )


@dataclass(frozen=True)
class ReadyModel:
    """A model that has its bundle already, and is judged as a fitted one is."""

    classifier: Classifier

    def with_reference(self, unseen: Dataset) -> Self:
        return self

    def judge(self, data: Dataset, *, evidence: bool = False) -> Judgement:
        return self.classifier.judge(data.texts, data.features, evidence=evidence)


def reference_of(unseen: Judgement) -> Reference:
    """What ordinary traffic looks like, for drift and for telling unreadable posts."""
    return Reference(
        score_shares=tuple(score_counts(unseen.score) / len(unseen)),
        unknown_word_share=ratio(unseen.unknown_words, unseen.words) or 0,
    )


def check_head(estimator: FittedEstimator, sample: csr_matrix) -> None:
    """Some settings, such as another activation, make a model that a bundle can't express."""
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
