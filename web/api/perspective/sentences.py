"""Cutting a comment into the spans that get scores of their own."""

import math
import re
from itertools import accumulate, pairwise

MOST_SPANS = 100
_SENTENCE_END = re.compile(r"""[.!?…]["'”’)\]]{0,3}\s+|[\n。！？؟।]+\s*""")


def sentences_of(text: str) -> list[str]:
    """Pieces that add up to the text. Past `MOST_SPANS`, each holds several sentences.

    >>> sentences_of('It costs 2.50. "Really?" Yes')
    ['It costs 2.50. ', '"Really?" ', 'Yes']
    """
    first_word = len(text) - len(text.lstrip())
    ends = [found.end() for found in _SENTENCE_END.finditer(text, first_word)]
    starts = [0, *(end for end in ends if end < len(text))]
    kept = starts[:: math.ceil(len(starts) / MOST_SPANS)]
    return [text[start:end] for start, end in pairwise([*kept, len(text)])]


def utf16_spans(pieces: list[str]) -> list[tuple[int, int]]:
    """
    >>> utf16_spans(["😀 ", "ok"])
    [(0, 3), (3, 5)]
    """
    lengths = (len(piece.encode("utf-16-le")) // 2 for piece in pieces)
    return list(pairwise(accumulate(lengths, initial=0)))
