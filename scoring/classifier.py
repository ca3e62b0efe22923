"""A model with its thresholds: the one way from posts to decisions, for every interface."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import pairwise
from typing import Self

import numpy as np

from upstander.schemas.card import ModelInfo
from upstander.schemas.post import Features
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.deciding import decide
from upstander.scoring.judgement import Judgement
from upstander.scoring.models.building import build_model

_CHARACTERS_AT_ONCE = 400_000  # bounds the working arrays, however large the batch is
_WARM_UP = ("#warmup #2warmup", "Esto es una prueba. " * 20)


class Classifier:
    """Without `thresholds`, the bundle's own are in force."""

    def __init__(self, bundle: Bundle, thresholds: Mapping[str, float] | None = None) -> None:
        self.bundle = bundle
        self.version = bundle.version
        self.info: ModelInfo = bundle.card
        self.classes = self.info.classes
        self.thresholds = self._own(self.info.thresholds if thresholds is None else thresholds)
        self._model = build_model(bundle)
        # Run every step now, so that no real post waits for compiling or meets a broken model.
        self.with_thresholds(dict.fromkeys(self.classes, 0.0)).judge(_WARM_UP)

    def with_thresholds(self, thresholds: Mapping[str, float]) -> Self:
        """The same loaded model, deciding by other thresholds."""
        other = copy(self)
        other.thresholds = self._own(thresholds)
        return other

    def judge(
        self,
        texts: Sequence[str],
        features: Sequence[Features | None] | None = None,
        *,
        evidence: bool = True,
    ) -> Judgement:
        """Score the posts, decide which classes flag them, and find the evidence for each flag."""
        if features is None:
            features = [None] * len(texts)
        if len(features) != len(texts):
            raise ValueError(f"There are {len(texts)} texts but {len(features)} sets of features.")
        parts = [self._judge(texts[part], features[part], evidence) for part in _parts(texts)]
        return Judgement.concatenate(parts)

    def _judge(
        self, texts: Sequence[str], features: Sequence[Features | None], evidence: bool
    ) -> Judgement:
        scores = self._model.score(texts, features)
        over = decide(scores.by_class, self.classes, self.thresholds)
        spans = np.empty((0, 4), np.int64)
        if evidence and over.any():
            posts, classes = np.nonzero(over)
            pairs, starts, ends = scores.explain(posts, classes).T
            spans = np.column_stack([posts[pairs], classes[pairs], starts, ends])
        return Judgement(
            model=self.version,
            classes=self.classes,
            thresholds=self.thresholds,
            score=scores.overall,
            scores=scores.by_class,
            over=over,
            unreadable=scores.unreadable,
            words=int(scores.words.sum()),
            unknown_words=int(scores.unknown_words.sum()),
            evidence=spans,
            second_stage=scores.second_stage,
            texts=texts,
            identified=scores.languages,
        )

    def _own(self, thresholds: Mapping[str, float]) -> dict[str, float]:
        return {name: float(thresholds[name]) for name in self.classes if name in thresholds}


def _parts(texts: Sequence[str]) -> Iterator[slice]:
    """Runs of posts, at least one, that are each small enough to score at once."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    cuts = np.flatnonzero(np.diff(sizes.cumsum() // _CHARACTERS_AT_ONCE)) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(texts)]))
