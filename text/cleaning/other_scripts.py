"""Spares the reader the words of other scripts that it would leave as they are.

That holds for English with disguises unmasked, and only in a post that is not mostly in Latin
letters: in one that is, they may be look-alikes.
"""

import numpy as np

from upstander.text.cleaning.chunks import IRREGULAR, SIMPLE, Chunks
from upstander.text.kernels.compiled import Codes, Flags, between, compiled, inlined

# The first and last of each run of letters that no step changes: none is a capital or combines.
UNCHANGED_LETTERS = (
    (0x03AC, 0x03CE),  # Greek
    (0x0430, 0x045F),  # Cyrillic
    (0x05D0, 0x05EA),  # Hebrew
    (0x0621, 0x064A),  # Arabic
    (0x0679, 0x06D3),  # Persian and Urdu
    (0x3041, 0x3096),  # hiragana
    (0x30A1, 0x30FA),  # katakana
    (0x4E00, 0x9FFF),  # Han
    (0xAC00, 0xD7A3),  # Hangul
)
_IS_UNCHANGED = np.zeros(2**16, np.bool_)  # the last entry stands for all later code points
for _first, _last in UNCHANGED_LETTERS:
    _IS_UNCHANGED[_first : _last + 1] = True


def mark_unchanged_words(codes: Codes, chunks: Chunks) -> None:
    """Make them SIMPLE. Call it after `mark_suspects`, which takes simple chunks for ASCII."""
    _mark_unchanged_words(codes, chunks, _IS_UNCHANGED)


@compiled
def _mark_unchanged_words(codes: Codes, chunks: Chunks, is_unchanged: Flags) -> None:
    spans, forms, _, _, first, latin = chunks
    for post in range(len(latin)):
        if latin[post]:
            continue
        for chunk in between(first[post], first[post + 1]):
            start, end = spans[chunk, 0], spans[chunk, 1]
            if forms[chunk] == IRREGULAR and _stays(codes, start, end, is_unchanged):
                forms[chunk] = SIMPLE


@inlined
def _stays(codes: Codes, start: int, end: int, is_unchanged: Flags) -> bool:
    for at in range(start, end):
        is_stretched = at - start >= 2 and codes[at] == codes[at - 1] == codes[at - 2]
        if is_stretched or not is_unchanged[min(codes[at], np.uint32(len(is_unchanged) - 1))]:
            return False
    return True
