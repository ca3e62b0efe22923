"""A model of two stages: terms settle most posts, and an encoder reads the rest."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.cascade import CascadeCard
from upstander.schemas.post import Features
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.features.windows import highest
from upstander.scoring.models.heads import sigmoid
from upstander.scoring.models.in_parts import outputs_in_parts
from upstander.scoring.models.model import Scores
from upstander.scoring.models.second_stage import Rescored, SecondStage
from upstander.scoring.models.term_model import Outputs, TermModel
from upstander.text.cleaning import split_words
from upstander.text.kernels.compiled import Flags, Indices
from upstander.text.languages import identify
from upstander.text.languages.posts import main_languages
from upstander.text.normalising import normalise
from upstander.text.normalising.passages import passages_of

_MOST_DOUBLINGS = 4  # or enough padding would hide anything
_SEEN_BY_TERMS = -1.5  # a logit


class Cascade:
    def __init__(self, bundle: Bundle, card: CascadeCard) -> None:
        self._card, self._cleaning = card, bundle.card.cleaning
        self._first = TermModel(bundle)
        self._second = card.encoder and SecondStage(card.encoder, bundle.arrays)
        self._abusive = np.flatnonzero([*np.isin(bundle.card.classes, card.abusive_classes), True])
        self._stops_early = False

    def first_stage(self) -> Self:
        other = copy(self)
        other._stops_early = True
        return other

    def score(self, texts: Sequence[str], features: Sequence[Features | None]) -> Scores:
        """Score in four steps.

        1. Normalise the posts, and cut the long ones into passages.
        2. Give each passage its language and the first stage's logits.
        3. Send on those that the first stage cannot clear, or that are not all English.
        4. Give each post its passages' highest logits, less a penalty for its length.
        """
        normalised = normalise(texts)
        passages = passages_of(normalised.texts, self._card.passage_length)
        words = split_words(passages.texts, self._cleaning)
        languages = identify(passages.texts, words)
        own_features = [*features, *(features[post] for post in passages.later)]
        first = outputs_in_parts(self._first, words, own_features)

        logits, has_words = first.values.copy(), words.first[1:] > words.first[:-1]
        unread = ~languages.all_english
        rescored: dict[int, list[Rescored]] = {}
        needed = has_words & (self._second.needs(first, ~unread) if self._second else False)
        if self._second and needed.any() and not self._stops_early:
            rescored, skipped = self._second.read(passages, first, ~unread, needed)
            for row, results in rescored.items():
                logits[row] = np.max([result.logits for result in results], axis=0)
                unread[row] &= languages.codes[row] not in self._card.languages
            unread[skipped] = True

        tops, best = highest(logits, passages.posts, len(texts))
        if long := list(dict.fromkeys(passages.later)):
            tops[long] -= self._penalties([normalised.texts[post] for post in long])
        scores = sigmoid(tops)

        def explain(posts: Indices, classes: Indices) -> Indices:
            rows = best[posts, classes]
            # Terms point to words more sharply than the encoder does, where they saw the abuse.
            seen = languages.all_english[rows] & (first.values[rows, classes] >= _SEEN_BY_TERMS)
            by_terms = seen | np.array([row not in rescored for row in rows.tolist()], np.bool_)
            found = _evidence(first, rescored, rows, classes, by_terms)
            spans = found[:, 1:] + passages.starts[rows[found[:, :1]]]
            found[:, 1:] = normalised.original_spans(posts[found[:, 0]], spans)
            return found

        return Scores(
            by_class=scores[:, :-1],
            overall=scores.T[self._abusive].max(axis=0),
            unreadable=passages.totals(unread) | ~passages.totals(has_words),
            words=passages.totals(first.words),
            unknown_words=passages.totals(first.unknown_words),
            explain=explain,
            languages=main_languages(languages.codes, passages),
            second_stage=passages.totals(needed),
        )

    def _penalties(self, texts: list[str]) -> NDArray[np.float64]:
        """More passages are more chances of a false alarm, which this evens out."""
        passages = np.fromiter(map(len, texts), float, len(texts)) / self._card.passage_length
        doublings = np.log2(passages.clip(1, 2**_MOST_DOUBLINGS))
        return np.asarray(self._card.length_penalty * doublings[:, None])


def _evidence(
    first: Outputs,
    rescored: dict[int, list[Rescored]],
    passages: Indices,
    classes: Indices,
    by_terms: Flags,
) -> Indices:
    """Spans of the passages, from the first stage or the second, as `explain` gives them."""
    if by_terms.all():
        return first.explain(passages, classes)
    settled = np.flatnonzero(by_terms)
    parts = [first.explain(passages[settled], classes[settled])]
    parts[0][:, 0] = settled[parts[0][:, 0]]
    for pair in np.flatnonzero(~by_terms):
        output, results = classes[pair], rescored[passages[pair]]
        best = results[np.argmax([result.logits[output] for result in results])]
        parts.append(np.insert(best.evidence(output), 0, pair, axis=1))
    spans = np.concatenate(parts)
    return spans[np.argsort(spans[:, 0], kind="stable")]
