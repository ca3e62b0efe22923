"""A fitted model, and the judgements that it gives."""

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
from upstander.scoring.judgement import Judgement
from upstander.trainer.dataset import Dataset
from upstander.trainer.inputs import Inputs
from upstander.trainer.models.lesson import Learned, link

_ROUNDING = 1e-3


@dataclass(frozen=True)
class Model:
    name: str
    classes: tuple[str, ...]
    inputs: Inputs
    learned: Learned
    settings: Mapping[str, Any]
    thresholds: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    reference: Reference | None = None

    def with_reference(self, unseen: Dataset) -> Self:
        """Record what ordinary traffic looks like, for drift and for telling unreadable posts."""
        judged = self.judge(unseen)
        reference = Reference(
            score_shares=tuple(score_counts(judged.score) / len(unseen)),
            unknown_word_share=ratio(judged.unknown_words, judged.words) or 0,
        )
        return replace(self, reference=reference)

    def bundle(self, **card_fields: Any) -> Bundle:
        head = self.learned.head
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
    def scorer(self) -> Classifier | None:
        return Classifier(self.bundle()) if self.learned.head else None

    def judge(self, data: Dataset, *, evidence: bool = False) -> Judgement:
        """As the worker would. Only a model that can't be served is asked through its library."""
        if self.scorer:
            return self.scorer.judge(data.texts, data.features, evidence=evidence)
        chances = self.learned.chances(self.inputs.matrix(data.texts, data.features))
        scores = chances[:, : len(self.classes)]
        has_harmless = chances.shape != scores.shape
        return Judgement(
            model=self.name,
            classes=self.classes,
            thresholds=self.thresholds,
            score=1 - chances[:, -1] if has_harmless else scores.max(axis=1),
            scores=scores,
            over=scores >= [self.thresholds.get(name, np.inf) for name in self.classes],
            unreadable=np.zeros(len(data), bool),
            words=0,
            unknown_words=0,
            evidence=np.empty((0, 4), np.int64),
        )


def check_head(learned: Learned, sample: csr_matrix) -> None:
    """Some settings, such as another activation, make a model that a bundle can't express."""
    if learned.head is None:
        return
    expected = learned.chances(sample)
    if not np.isfinite(expected).all():
        raise UpstanderError("The model's weights overflowed; scale its columns, or learn slower.")
    if isinstance(learned.head, Trees):
        logits = Forest(learned.head.arrays, sample.shape[1], expected.shape[1]).predict(sample)
    else:
        (weights, bias), *rest = learned.head.layers
        logits = sample @ weights + bias
        for weights, bias in rest:
            logits = logits.clip(0) @ weights + bias
    if not np.allclose(link(logits, learned.head.output), expected, atol=_ROUNDING):
        raise UpstanderError(
            "A bundle would not score as this model does; remove the [model] settings that "
            "change its form, such as an activation, a booster or an objective."
        )
