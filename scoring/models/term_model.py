"""A model that counts terms, and gives the counts to dense layers or to trees."""

from collections.abc import Sequence

import numpy as np

from upstander.schemas.post import Features
from upstander.scoring.bundles.assembly import blocks_of
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.cleaning import clean
from upstander.scoring.features.blocks import find_all
from upstander.scoring.features.columns import column_matrix
from upstander.scoring.features.windows import highest, windows_of
from upstander.scoring.kernels.compiled import Indices
from upstander.scoring.models.evidence import queries_for, strongest_spans
from upstander.scoring.models.heads import DenseHead, TreeHead, probabilities
from upstander.scoring.models.model import Scores

_READABLE = 0.5  # of the share of words that the model knew in its validation rows


class TermModel:
    def __init__(self, bundle: Bundle) -> None:
        self._card = bundle.card
        self._blocks = blocks_of(bundle)
        head = DenseHead if bundle.card.head.kind == "dense" else TreeHead
        self._head = head(bundle, self._blocks)

    def score(self, texts: Sequence[str], features: Sequence[Features | None]) -> Scores:
        """Clean, count the terms of each window, run the head, and keep each post's highest."""
        card, blocks, head = self._card, self._blocks, self._head
        words = clean(texts, card.cleaning)
        windows = windows_of(words, card.window, by_sentence=card.by_sentence)
        found, known = find_all(words, blocks)
        rows = [block.weigh(own, windows) for block, own in zip(blocks, found, strict=True)]
        activations = head.forward(rows, column_matrix(card.columns, features)[windows.posts])
        window_scores = probabilities(activations.logits, card)
        best = highest(window_scores, windows.posts, len(texts))
        scores = np.take_along_axis(window_scores, best, axis=0)

        def explain(posts: Indices, classes: Indices) -> Indices:
            chosen = best[posts, classes]
            queries = queries_for(windows, chosen, head.slopes(activations, chosen, classes))
            terms = list(zip(blocks, found, rows, head.term_weights, strict=True))
            return strongest_spans(words, queries, terms)

        spoken, known_spoken = words.count_spoken(words.spoken), words.count_spoken(known)
        usual = 1 - card.reference.unknown_word_share if card.reference else 1
        return Scores(
            by_class=scores[:, :-1],
            overall=scores[:, -1],
            unreadable=(known_spoken <= _READABLE * usual * spoken) & bool(blocks),
            words=spoken,
            unknown_words=spoken - known_spoken,
            explain=explain,
        )
