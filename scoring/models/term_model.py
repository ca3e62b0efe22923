"""A model that counts terms, and gives the counts to dense layers or to trees."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.post import Features
from upstander.scoring.bundles.assembly import blocks_of
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.features.blocks import find_all
from upstander.scoring.features.columns import column_matrix
from upstander.scoring.features.windows import highest, windows_of, with_parts
from upstander.scoring.models.evidence import queries_for, strongest_spans
from upstander.scoring.models.heads import DenseHead, TreeHead, probabilities
from upstander.scoring.models.model import Scores
from upstander.text.cleaning import Words, clean
from upstander.text.kernels.compiled import Indices

_READABLE = 0.5  # of the share of words that the model knew in its validation rows


class Outputs(NamedTuple):
    """One row for each post. `explain` is as in `Scores`."""

    values: NDArray[np.float64]
    words: Indices
    unknown_words: Indices
    explain: Callable[[Indices, Indices], Indices]
    locate: Callable[[Indices, Indices], Indices]  # the span where a post's output is highest


class TermModel:
    def __init__(self, bundle: Bundle) -> None:
        self._card = bundle.card
        self._blocks = blocks_of(bundle)
        head = DenseHead if bundle.card.head.kind == "dense" else TreeHead
        self._head = head(bundle, self._blocks)

    def score(self, texts: Sequence[str], features: Sequence[Features | None]) -> Scores:
        card = self._card
        link = partial(probabilities, card=card)
        outputs = self.outputs(clean(texts, card.cleaning), features, link)
        scores, words, unknown = outputs.values, outputs.words, outputs.unknown_words
        usual = 1 - card.reference.unknown_word_share if card.reference else 1
        return Scores(
            by_class=scores[:, :-1],
            overall=scores[:, -1],
            unreadable=(words - unknown <= _READABLE * usual * words) & card.reads_text,
            words=words,
            unknown_words=unknown,
            explain=outputs.explain,
            second_stage=np.zeros(len(texts), np.bool_),
            languages=np.full(len(texts), ""),
        )

    def first_stage(self) -> Self:
        return self

    def outputs(
        self,
        words: Words,
        features: Sequence[Features | None],
        link: Callable[[NDArray[np.float64]], NDArray[np.float64]] = np.ascontiguousarray,
    ) -> Outputs:
        """Run the head on each window, and keep each post's highest logits, or their `link`."""
        card, blocks, head = self._card, self._blocks, self._head
        windows = windows_of(words, card.window, by_sentence=card.by_sentence)
        if card.window and card.run_on_window:  # so many words could drown a short phrase
            windows = with_parts(windows, card.window * 7 // 8, card.run_on_window)
        found, known = find_all(words, blocks)
        rows = [block.weigh(own, windows) for block, own in zip(blocks, found, strict=True)]
        activations = head.forward(rows, column_matrix(card.columns, features)[windows.posts])
        values, best = highest(link(activations.logits), windows.posts, len(words))

        def explain(posts: Indices, classes: Indices) -> Indices:
            chosen = best[posts, classes]
            queries = queries_for(windows, chosen, head.slopes(activations, chosen, classes))
            terms = list(zip(blocks, found, rows, head.term_weights, strict=True))
            return strongest_spans(words, queries, terms)

        def locate(posts: Indices, outputs: Indices) -> Indices:
            chosen = best[posts, outputs]
            first, last = windows.starts[chosen], windows.ends[chosen] - 1
            return np.column_stack([words.spans[first, 0], words.spans[last, 1]])

        return Outputs(values, *words.count_alphabetic(known), explain, locate)
