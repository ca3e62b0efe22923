"""A base model, and a linear correction to it that was learnt from a platform's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy  # its parts load at first use, and most models need none
from numpy.typing import NDArray

from upstander.schemas.card import Adaptation
from upstander.schemas.classes import class_key
from upstander.schemas.post import Features
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.models.model import Indices, Model, Scores
from upstander.scoring.models.term_model import Outputs, TermModel
from upstander.text.cleaning import clean
from upstander.text.languages.posts import languages_of
from upstander.text.normalising.normaliser import Prepared, normalise

_SUREST = 1e-6  # a score of exactly 0 or 1 has no logit
_KNOWN_WORDS = 0.75  # slang can look like any language, so this share makes a post the file's
_SEEN_BY_BASE = 0.5  # of the adapted score


def logits_of(scores: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return np.asarray(scipy.special.logit(np.clip(scores, _SUREST, 1 - _SUREST)))


def base_logits(base: Scores) -> NDArray[np.float64]:
    """For each class, and then overall."""
    return logits_of(np.column_stack([base.by_class, base.overall]))


class Taught(NamedTuple):
    scores: NDArray[np.float64]  # posts x taught classes
    applies: NDArray[np.bool_]  # whether each post is in one of the file's languages
    outputs: Outputs


class Correction:
    def __init__(self, bundle: Bundle, card: Adaptation) -> None:
        self._card, self._cleaning = card, bundle.card.cleaning
        self._terms = TermModel(bundle)
        self._classes, self._weights = card.classes, np.array(list(card.taught.values())).T
        self._places = np.array([self._classes.index(name) for name in card.taught])
        self._exclusive = np.isin(list(card.taught), card.exclusive)
        self._base_abuse = np.array([class_key(name) != "self harm" for name in card.base.classes])
        self._in_overall = np.isin(self._classes, card.overall)

    def taught(
        self, base: Scores, texts: Sequence[str], features: Sequence[Features | None]
    ) -> Taught:
        outputs = self._terms.outputs(clean(texts, self._cleaning), features)
        logits = np.nan_to_num(outputs.values).clip(-1e30, 1e30)  # a huge column can overflow
        # Not a matrix product, whose rounding would depend on the batch.
        for column, weights in zip(base_logits(base).T, self._weights, strict=True):
            logits += column[:, None] * weights
        scores, shared = scipy.special.expit(logits), logits[:, self._exclusive]
        total = np.logaddexp.reduce(shared, axis=1, keepdims=True, initial=0)
        scores[:, self._exclusive] = np.exp(shared - total)

        applies = outputs.unknown_words <= (1 - _KNOWN_WORDS) * outputs.words
        if len(rows := np.flatnonzero(~applies)):
            codes = base.languages[rows].tolist()
            codes = codes if all(codes) else languages_of([texts[row] for row in rows.tolist()])
            applies[rows] = [code in self._card.languages for code in codes]
        return Taught(scores, applies, outputs)

    def apply(
        self, base: Scores, texts: Sequence[str], features: Sequence[Features | None]
    ) -> Scores:
        """Replace the scores of the taught classes. All else stays as the base gave it."""
        taught, applies, outputs = self.taught(base, texts, features)
        kept = np.zeros((len(texts), len(self._classes)))
        kept[:, : len(self._base_abuse)] = base.by_class
        scores = kept.copy()
        scores[:, self._places] = taught
        for name, ceiling in self._card.ceilings.items():
            place, limit = self._classes.index(name), scores[:, self._classes.index(ceiling.taught)]
            highest = scipy.special.expit(scipy.special.logit(limit) + ceiling.shift)
            scores[:, place] = np.minimum(kept[:, place], highest)
        shared = np.where(self._exclusive & self._in_overall[self._places], taught, 0)
        overall = np.maximum(
            scores[:, self._in_overall].max(axis=1, initial=0),
            shared.cumsum(axis=1)[:, -1].clip(max=1),  # unlike a sum, always added in one order
        )
        scores = np.where(applies[:, None], scores, kept)

        def explain(posts: Indices, classes: Indices) -> Indices:
            return self._evidence(base, outputs, scores[posts, classes], posts, classes)

        return replace(
            base,
            by_class=scores,
            overall=np.where(applies, overall, base.overall),
            unreadable=base.unreadable & ~(applies & (outputs.unknown_words < outputs.words)),
            explain=explain,
        )

    def _evidence(
        self,
        base: Scores,
        outputs: Outputs,
        scores: NDArray[np.float64],
        posts: Indices,
        classes: Indices,
    ) -> Indices:
        """From the correction's terms where they raised the score, and otherwise from the base."""
        is_new = classes >= len(self._base_abuse)
        likeliest = np.where(self._base_abuse, base.by_class[posts], -1).argmax(axis=1)
        base_classes = np.where(is_new, likeliest, classes)
        raised = base.by_class[posts, base_classes] < _SEEN_BY_BASE * scores
        pairs, taught = np.nonzero((classes[:, None] == self._places) & raised[:, None])
        own = outputs.explain(posts[pairs], taught)
        own[:, 0] = pairs[own[:, 0]]
        rest = np.flatnonzero(np.bincount(own[:, 0], minlength=len(posts)) == 0)
        if not len(rest):
            return own
        inherited = base.explain(posts[rest], base_classes[rest])
        inherited[:, 0] = rest[inherited[:, 0]]
        spans = np.vstack([own, inherited])
        return spans[np.argsort(spans[:, 0], kind="stable")]


@dataclass(frozen=True)
class Adapted:
    base: Model
    correction: Correction

    def score(self, texts: Sequence[str], features: Sequence[Features | None]) -> Scores:
        texts = Prepared(texts, normalise(texts))  # once, for both
        return self.correction.apply(self.base.score(texts, features), texts, features)

    def first_stage(self) -> Self:
        return replace(self, base=self.base.first_stage())
