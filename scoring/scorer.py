"""The one function from posts to decisions, behind the worker, the commands and the API."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.post import Features
from scoring.assembly import blocks_of
from scoring.blocks import find_all
from scoring.bundle import Bundle
from scoring.cleaning import clean
from scoring.columns import column_matrix
from scoring.compiled import Indices
from scoring.evidence import questions_for, strongest_spans
from scoring.heads import DenseHead, TreeHead, chances
from scoring.judgement import Judgement
from scoring.windows import highest, windows_of

_CHARACTERS_AT_ONCE = 400_000  # bounds the working arrays, however large the batch is
_READABLE = 0.5  # of the share of words that the model knew in its validation rows


class _Part(NamedTuple):
    scores: NDArray[np.float64]  # each class's, and then the overall one
    words: Indices
    known_words: Indices
    evidence: Indices


class Scorer:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.version = bundle.version
        self.classes = bundle.card.classes
        self._blocks = blocks_of(bundle)
        head = DenseHead if bundle.card.head.kind == "dense" else TreeHead
        self._head = head(bundle, self._blocks)
        # Compile and build the tables now, so that the first real batch does not wait.
        self.judge(["#warmup #2warmup"], thresholds=dict.fromkeys(self.classes, 0.0))

    def judge(
        self,
        texts: Sequence[str],
        features: Sequence[Features | None] | None = None,
        *,
        thresholds: Mapping[str, float] | None = None,
        evidence: bool = True,
    ) -> Judgement:
        """`thresholds` replace the card's. A class without one is scored but flags nothing."""
        card = self.bundle.card
        given = card.thresholds if thresholds is None else thresholds
        thresholds = {name: float(given[name]) for name in self.classes if name in given}
        limits = np.array([thresholds.get(name, np.inf) for name in self.classes])
        if features is None:
            features = [None] * len(texts)
        if len(features) != len(texts):
            raise ValueError(f"There are {len(texts)} texts but {len(features)} sets of features.")

        parts = [
            self._score(texts[start:end], features[start:end], limits if evidence else None, start)
            for start, end in _runs(texts)
        ]
        scores, words, known_words, spans = map(np.concatenate, zip(*parts, strict=True))
        usual = 1 - card.reference.unknown_word_share if card.reference else 1
        return Judgement(
            model=self.version,
            classes=self.classes,
            thresholds=thresholds,
            score=scores[:, -1],
            scores=scores[:, :-1],
            over=scores[:, :-1] >= limits,
            unreadable=(known_words <= _READABLE * usual * words) & bool(self._blocks),
            words=int(words.sum()),
            unknown_words=int((words - known_words).sum()),
            evidence=spans,
        )

    def _score(
        self,
        texts: Sequence[str],
        features: Sequence[Features | None],
        explain_from: NDArray[np.float64] | None,
        first_post: int,
    ) -> _Part:
        card, blocks, head = self.bundle.card, self._blocks, self._head
        words = clean(texts, card.cleaning)
        windows = windows_of(words, card.window, by_sentence=card.by_sentence)
        found, known = find_all(words, blocks)
        rows = [block.weigh(own, windows) for block, own in zip(blocks, found, strict=True)]
        done = head.forward(rows, column_matrix(card.columns, features)[windows.posts])
        window_scores = chances(done.logits, card)
        best = highest(window_scores, windows.posts, len(texts))
        scores = np.take_along_axis(window_scores, best, axis=0)

        evidence = np.empty((0, 4), np.int64)
        if explain_from is not None:
            posts, classes = np.nonzero(scores[:, :-1] >= explain_from)
            chosen = best[posts, classes]
            questions = questions_for(windows, chosen, head.slopes(done, chosen, classes))
            read = list(zip(blocks, found, rows, head.term_weights, strict=True))
            question, starts, ends = strongest_spans(words, questions, read).T
            evidence = np.column_stack(
                [first_post + posts[question], classes[question], starts, ends]
            )
        counts = words.count_spoken(words.spoken), words.count_spoken(known)
        return _Part(scores, *counts, evidence)


def _runs(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The start and end of runs of posts, at least one, that are each small enough."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    cuts = np.flatnonzero(np.diff(sizes.cumsum() // _CHARACTERS_AT_ONCE)) + 1
    return pairwise([0, *cuts.tolist(), len(texts)])
