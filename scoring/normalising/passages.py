"""Cuts long posts into passages, which are scored as if each were a post."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from upstander.scoring.kernels.compiled import Indices

_LAST_SENTENCE_END = re.compile(r".*(?:[.!?]\s|[\n。！？؟।])", re.DOTALL)
_LAST_SPACE = re.compile(r".*\s", re.DOTALL)


class Passages(NamedTuple):
    """Passage `n` is post `n`'s first. Posts' other passages come after all of those."""

    texts: list[str]
    posts: Indices
    starts: Indices  # in the post's text


def passages_of(texts: Sequence[str], longest: int) -> Passages:
    passages, posts, starts = list(texts), [], []
    for post, text in enumerate(texts):
        if len(text) > longest:
            (_, end), *later = _cuts(text, longest)
            passages[post] = text[:end]
            passages += [text[start:end] for start, end in later]
            posts += [post] * len(later)
            starts += [start for start, _ in later]
    return Passages(
        passages,
        np.append(np.arange(len(texts)), np.array(posts, np.int64)),
        np.append(np.zeros(len(texts), np.int64), np.array(starts, np.int64)),
    )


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
