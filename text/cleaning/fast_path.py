"""Reads mentions, hashtags and divided words that hold no disguise, without Python.

It gives what the reader would, for English with disguises unmasked. Whatever the reader might
guess at is left to the reader.
"""

from functools import cache

import numpy as np

from upstander.text.cleaning.characters import (
    APOSTROPHE,
    DASH,
    DIGIT,
    DOT,
    HASH,
    LATIN,
    plain_code,
)
from upstander.text.cleaning.chunks import (
    FEWEST_SPACED_LETTERS,
    IRREGULAR,
    MENTION,
    SIMPLE,
    Chunks,
    key_of,
)
from upstander.text.cleaning.dictionary import LEET_CODES, english
from upstander.text.cleaning.splitting import UNKNOWN_COST_IN_A_TAG, Lexicon, cuts_of
from upstander.text.kernels.compiled import (
    Codes,
    Indices,
    Keys,
    Kinds,
    between,
    compiled,
    inlined,
)
from upstander.text.kernels.keys import MISSING, SEED, KeyTable, extend, mix, place_of, word_keys

_AT, _SPACE, _I, _L = map(ord, "@ il")


@cache
def _shapes() -> Keys:
    """The dictionary with "i" for each "l", since a "1" may be either."""
    return KeyTable(word_keys(word.replace("l", "i") for word in english().costs)).slots


def read_simple_chunks(codes: Codes, kinds: Kinds, chunks: Chunks, readings: Indices) -> Codes:
    """Write readings, which are to follow `codes`, and point their chunks at them."""
    return _read(codes, kinds, chunks.forms, readings, english().lexicon, _shapes())


@compiled
def _read(
    codes: Codes, kinds: Kinds, forms: Kinds, readings: Indices, lexicon: Lexicon, shapes: Keys
) -> Codes:
    written, size, known = np.empty(2 * len(codes), np.uint32), 0, lexicon.slots
    for chunk in range(len(forms)):
        if forms[chunk] != IRREGULAR:
            continue
        start, end = readings[chunk, 0], readings[chunk, 1]
        if codes[start] == _AT:
            forms[chunk] = MENTION if _is_handle(codes, kinds, start, end, known) else IRREGULAR
            continue
        is_tag = kinds[start] == HASH
        start += is_tag
        if _is_simple(codes, kinds, start, end, is_tag, shapes):
            is_glued = is_tag and place_of(known, key_of(codes, kinds, start, end)) == MISSING
            forms[chunk], readings[chunk, 0] = SIMPLE, len(codes) + size
            size = _write(codes, kinds, start, end, is_glued, lexicon, written, size)
            readings[chunk, 1] = len(codes) + size
    return written[:size]


@compiled
def _write(
    codes: Codes,
    kinds: Kinds,
    start: int,
    end: int,
    is_glued: bool,
    lexicon: Lexicon,
    written: Codes,
    size: int,
) -> int:
    """Add a simple chunk's words, each with a space after it, and give the new size."""
    while start < end:
        length = digits = 0
        for at in between(start, end):
            if kinds[at] <= DASH:
                break
            written[np.uint64(size + length)] = plain_code(codes[at], kinds[at])
            length, digits = length + 1, digits + (kinds[at] == DIGIT)
        if is_glued and digits < length:
            cuts = cuts_of(written[size : size + length], lexicon, UNKNOWN_COST_IN_A_TAG)
            for word in range(len(cuts) - 1):
                for at in between(start + cuts[word], start + cuts[word + 1]):
                    written[np.uint64(size)], size = codes[at], size + 1
                written[size], size = _SPACE, size + 1
        else:
            written[size + length], size = _SPACE, size + length + 1
        start += length + 1
    return size


@inlined
def _is_handle(codes: Codes, kinds: Kinds, start: int, end: int, known: Keys) -> bool:
    """Not if it may be a word, such as "@ss"."""
    key = extend(SEED, LEET_CODES[_AT])
    for at in between(start + 1, end):
        if not DIGIT <= kinds[at] <= LATIN:
            return False
        key = extend(key, LEET_CODES[codes[at]])
    return end - start > 1 and place_of(known, mix(key)) == MISSING


@inlined
def _is_simple(
    codes: Codes, kinds: Kinds, start: int, end: int, is_tag: bool, shapes: Keys
) -> bool:
    """Whether it is ASCII words and single dividers, and nothing like "l0ser" or "lo-ser"."""
    whole = piece = SEED
    pieces = length = digits = run = last = 0
    only_letters, stretched_across = not is_tag, False
    for at in range(start, end + 1):
        kind = kinds[np.uint64(at)] if at < end else np.uint8(DOT)
        if not DIGIT <= kind <= LATIN:
            is_inside = at > start and DIGIT <= kinds[at - 1] <= LATIN
            if not is_inside or not (kind == APOSTROPHE or DOT <= kind <= DASH):
                return False
        if kind <= DASH:
            if 0 < digits < length and place_of(shapes, mix(piece)) != MISSING:
                return False
            piece, pieces, length, digits = SEED, pieces + 1, 0, 0
            continue
        letter = int(np.int64(LEET_CODES[plain_code(codes[np.uint64(at)], kind)]))
        length, digits, run = length + 1, digits + (kind == DIGIT), run * (letter == last) + 1
        if min(run, length) > 2:
            return False
        last, shape = letter, np.uint32(_I if letter == _L else letter)
        whole, piece = extend(whole, shape), extend(piece, shape)
        only_letters &= kind == LATIN
        stretched_across |= run > 2
    if stretched_across and not only_letters:  # models were trained with "hell-lo" as two words
        return False
    is_spaced = pieces >= FEWEST_SPACED_LETTERS and end - start < 2 * pieces
    return not is_spaced and (pieces == 1 or place_of(shapes, mix(whole)) == MISSING)
