"""Cleaned words as running text, which is what the encoder reads."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from upstander.schemas.cleaning import Cleaning
from upstander.text.cleaning import split_words
from upstander.text.cleaning.reader import LINK_MARK, MENTION_MARK
from upstander.text.kernels.compiled import Indices

_MARKS = {MENTION_MARK: "@", LINK_MARK: "http"}
_STYLES = str.maketrans("“”«»„‘’，、،؟？！。：।\n", '"""""\'\',,,??!.:..')
_NOT_PUNCTUATION = re.compile(r"""[^\s.,!?:;"'()]""")
_REPEATS = re.compile(r"([.,!?:;])[\s.]*\1[\s.,!?]*|\s+")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")  # Thai, Lao, Japanese and Chinese
_LONGEST_GAP = 4
_ENGLISH, _OTHER = Cleaning(), Cleaning(language="other")


class EncoderText(NamedTuple):
    """`starts` says where each word begins in `text`, and `spans` where it was in the post."""

    text: str
    starts: list[int]
    spans: list[list[int]]

    def spans_of(self, offsets: list[tuple[int, int]]) -> Indices:
        """Where stretches of `text` were in the post: whole words, in a script that has spaces."""
        spans = []
        for start, end in offsets:
            word = max(bisect_left(self.starts, end) - 1, 0)
            first, last = self.spans[word]
            if _UNSPACED.search(self.text, start, end):
                shift = first - self.starts[word]
                first, last = (min(max(first, start + shift), last - 1), min(last, end + shift))
            spans.append((first, last))
        return np.array(spans, np.int64)


def encoder_texts(texts: Sequence[str], english: Sequence[bool]) -> list[EncoderText]:
    """For normalised texts. Only English has a dictionary to see through disguises with."""
    results: dict[int, EncoderText] = {}
    for is_english, cleaning in ((True, _ENGLISH), (False, _OTHER)):
        rows = [row for row, own in enumerate(english) if own == is_english]
        results |= dict(zip(rows, _read([texts[row] for row in rows], cleaning), strict=True))
    return [results[row] for row in range(len(texts))]


def _read(texts: list[str], cleaning: Cleaning) -> Iterator[EncoderText]:
    words = split_words(texts, cleaning)
    spellings, spans = words.spell(), words.spans.tolist()
    for text, own in zip(texts, pairwise(words.first.tolist()), strict=True):
        yield _joined(text, spellings[slice(*own)], spans[slice(*own)])


def _joined(text: str, words: list[str], spans: list[list[int]]) -> EncoderText:
    """Punctuation stays between the words: quotation marks tell a victim from an abuser."""
    joined, starts, done = "", [], 0
    for word, (start, end) in zip(words, spans, strict=True):
        gap = _punctuation(text[done:start][: 4 * _LONGEST_GAP])
        joined += (gap or " ") if joined else gap.lstrip()
        starts.append(len(joined))
        joined += _MARKS.get(word, word)
        done = end
    # The corpora's harmless posts end in a full stop more often, which must not excuse abuse.
    ending = _punctuation(text[done:][: 4 * _LONGEST_GAP]).rstrip(". ")
    return EncoderText(joined + ending, starts, spans)


@lru_cache(maxsize=4096)
def _punctuation(gap: str) -> str:
    plain = _NOT_PUNCTUATION.sub("", gap.replace("\n", "\n ").translate(_STYLES))
    return _REPEATS.sub(lambda run: f"{run[1] or ''} ", plain)[:_LONGEST_GAP]
