"""Cuts long posts into passages, which are scored as if each were a post."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.text.kernels.arrays import Indices

_LAST_SENTENCE_END = re.compile(r".*(?:[.!?]\s|[\n。！？؟।])", re.DOTALL)
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)


class Passages(NamedTuple):
    """Passage `n` is post `n`'s first. Posts' other passages come after all of those."""

    texts: list[str]
    posts: Indices
    starts: Indices  # in the post's text
    later: list[int]  # the post of each that is not a first

    def totals(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each post, the sum of its passages' numbers, or whether any has a flag."""
        if not self.later:
            return values
        totals = values[: -len(self.later)].copy()
        np.add.at(totals, self.later, values[len(totals) :])
        return totals


def passages_of(texts: Sequence[str], longest: int) -> Passages:
    passages, posts, starts = list(texts), list[int](), list[int]()
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    for post in (lengths > longest).nonzero()[0].tolist():
        text = texts[post]
        (_, end), *later = _cuts(text, longest)
        passages[post] = text[:end]
        passages += [text[start:end] for start, end in later]
        posts += [post] * len(later)
        starts += [start for start, _ in later]
    whole = Passages(passages, np.arange(len(passages)), np.zeros(len(passages), np.int64), posts)
    if posts:
        whole.posts[len(texts) :], whole.starts[len(texts) :] = posts, starts
    return whole


def _cuts(text: str, longest: int) -> Iterator[tuple[int, int]]:
    """Cut after a sentence. Parts of a run-on one overlap, so no phrase is only seen in halves."""
    start, third = 0, longest // 3
    while len(text) - start > longest:
        # The last passage gets a third at least: a few words alone would lack their context.
        limit = min(start + longest, len(text) - third)
        if sentence := _LAST_SENTENCE_END.match(text, start + third, limit):
            yield start, sentence.end()
            start = sentence.end()
        else:
            yield start, _word_end(text, start + longest, third // 2)
            start = _word_end(text, start + longest - third, third // 2)
    yield start, len(text)


def _word_end(text: str, limit: int, reach: int) -> int:
    space = _LAST_SPACE.match(text, limit - reach, limit)
    return space.end() if space else limit
