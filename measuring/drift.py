"""How far recent traffic has moved from a model's validation rows. It needs no verdicts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upstander.schemas.card import SCORE_BINS

HALF_LIFE_POSTS = 20_000
MIN_POSTS = 200
_EMPTY_BIN = 0.001


def score_counts(scores: ArrayLike) -> NDArray[np.intp]:
    """How many scores fall in each of the equal bins from 0 to 1."""
    bins = (np.asarray(scores) * SCORE_BINS).astype(np.intp)
    return np.bincount(np.minimum(bins, SCORE_BINS - 1), minlength=SCORE_BINS)


def stability_index(expected: ArrayLike, seen: ArrayLike) -> float:
    """The population stability index of two histograms: under 0.1 is steady, over 0.25 a shift."""
    before, now = (
        np.maximum(np.asarray(counts) / np.sum(counts), _EMPTY_BIN) for counts in (expected, seen)
    )
    return float(np.sum((now - before) * np.log(now / before)))


class RecentTraffic:
    """One model's score histogram and unknown-word share, with exponential decay."""

    def __init__(self) -> None:
        self._counts = np.zeros(SCORE_BINS)
        self._words = self._unknown_words = 0.0

    def add(self, scores: NDArray[np.floating], words: int, unknown_words: int) -> None:
        kept = 0.5 ** (len(scores) / HALF_LIFE_POSTS)
        self._counts = kept * self._counts + score_counts(scores)
        self._words = kept * self._words + words
        self._unknown_words = kept * self._unknown_words + unknown_words

    def score_drift(self, reference: Sequence[float]) -> float | None:
        enough = self._counts.sum() >= MIN_POSTS
        return stability_index(reference, self._counts) if enough else None

    def unknown_word_share(self) -> float | None:
        return self._unknown_words / self._words if self._words else None
