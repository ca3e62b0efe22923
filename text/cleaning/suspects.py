"""One compiled pass finds the plain chunks that may hide words, so most never reach Python."""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from upstander.text.cleaning.characters import APOSTROPHE, DIGIT, HASH, LATIN, plain_code
from upstander.text.cleaning.chunks import IRREGULAR, PLAIN, SIMPLE, Chunks
from upstander.text.cleaning.dictionary import LEET_CODES, english
from upstander.text.cleaning.run_together import (
    CUES,
    FEWEST_PARTS,
    LONG,
    LONGEST_NAME,
    SHORTEST,
    SHORTEST_UNSPACED,
)
from upstander.text.cleaning.splitting import UNKNOWN_COST, Lexicon, cuts_of
from upstander.text.kernels.compiled import Codes, Flags, Keys, Kinds, between, compiled, inlined
from upstander.text.kernels.keys import (
    MISSING,
    SEED,
    KeyTable,
    extend,
    mix,
    place_of,
    places_of,
    word_keys,
)

_X, _Z, _Q, _SPACE = map(ord, "xzq ")
_SHORTEST_PADDED = 3  # letters, as in "fat0"
_TRIGRAMS, _LONGEST_CUE = 2**15, max(map(len, CUES))


class _Cues(NamedTuple):
    """`CUES` as compiled loops read them."""

    slots: Keys
    openings: Flags  # for each three letters, whether a cue starts with them


@cache
def _cues() -> _Cues:
    openings = np.zeros(_TRIGRAMS, np.bool_)
    for cue in CUES:
        openings[reduce(_next_trigram, map(ord, cue[:3]), 0)] = True
    return _Cues(KeyTable(word_keys(CUES)).slots, openings)


@inlined
def _next_trigram(trigram: int, code: int) -> int:
    """Five bits tell ASCII letters apart, whatever their case."""
    return (trigram << 5 | code & 31) & (_TRIGRAMS - 1)


def mark_suspects(codes: Codes, kinds: Kinds, chunks: Chunks) -> tuple[Flags, Flags]:
    """Send plain and simple chunks that may hide words to the slow path.

    Returns which posts are in leet, and which have no spaces.
    """
    return _mark_suspects(codes, kinds, chunks, english().lexicon, _cues())


@compiled
def _mark_suspects(
    codes: Codes, kinds: Kinds, chunks: Chunks, lexicon: Lexicon, cues: _Cues
) -> tuple[Flags, Flags]:
    spans, forms, first, known = chunks.spans, chunks.forms, chunks.first, lexicon.slots
    places = places_of(known, chunks.keys)
    in_leet, unspaced = np.zeros(len(first) - 1, np.bool_), np.ones(len(first) - 1, np.bool_)
    for post in range(len(in_leet)):
        if first[post] < first[post + 1]:
            place, last = spans[first[post], 0], spans[first[post + 1] - 1, 1]
            while place < last and codes[place] != _SPACE:
                place += 1
            unspaced[post] = place == last
        bold, leet_weight = unspaced[post], 0
        shortest = SHORTEST_UNSPACED if bold else SHORTEST
        for chunk in between(first[post], first[post + 1]):
            start, end, form = spans[chunk, 0], spans[chunk, 1], forms[chunk]
            if form == PLAIN:
                is_unknown = (end - start >= shortest) & (places[chunk] == MISSING)
                if is_unknown and _may_hide_words(codes, kinds, start, end, bold, lexicon, cues):
                    forms[chunk] = IRREGULAR
            elif form >= IRREGULAR and kinds[start] != HASH:
                leet_weight += _leet_weight(codes, kinds, start, end, known)
                while forms[chunk] == SIMPLE and start < end:  # each word of "well-known"
                    stop, is_known, is_padded = _word_at(codes, kinds, start, end, known)
                    is_unknown = stop - start >= shortest and not is_known
                    if is_padded or (
                        is_unknown
                        and _may_hide_words(codes, kinds, start, stop, bold, lexicon, cues)
                    ):
                        forms[chunk] = IRREGULAR
                    start = stop + 1
        in_leet[post] = leet_weight > 1 and 5 * leet_weight >= first[post + 1] - first[post]
        if in_leet[post]:
            for chunk in range(first[post], first[post + 1]):
                is_number = forms[chunk] == PLAIN and kinds[spans[chunk, 0]] == DIGIT
                if is_number or forms[chunk] == SIMPLE:
                    forms[chunk] = IRREGULAR
    return in_leet, unspaced


@inlined
def _word_at(
    codes: Codes, kinds: Kinds, start: int, end: int, known: Keys
) -> tuple[int, bool, bool]:
    """Where it ends, whether it is known, and whether it may be words with digits added."""
    at, key, letters = start, SEED, 0
    while at < end and kinds[at] >= APOSTROPHE:
        if kinds[at] != DIGIT:
            key, letters = extend(key, plain_code(codes[at], kinds[at])), letters + 1
        at += 1
    is_known = place_of(known, mix(key)) != MISSING
    if letters == at - start:
        return at, is_known, False
    return at, False, at - start >= LONG or (is_known and letters >= _SHORTEST_PADDED)


@inlined
def _leet_weight(codes: Codes, kinds: Kinds, start: int, end: int, known: Keys) -> int:
    """1 for a word with digits for letters, 2 if it has three or more, and else 0."""
    key, digits = SEED, 0
    for at in range(start, end):
        if not DIGIT <= kinds[at] <= LATIN:
            return 0
        digits += kinds[at] == DIGIT
        key = extend(key, LEET_CODES[codes[at]])
    if end - start < 3 or not 0 < digits < end - start or place_of(known, mix(key)) == MISSING:
        return 0
    if end - start == 3 and kinds[start] != kinds[end - 1]:  # "1st", "45s" or "A55"
        return 0
    return 2 if digits > 2 and end - start > 4 else 1


@compiled
def _may_hide_words(
    codes: Codes, kinds: Kinds, start: int, end: int, bold: bool, lexicon: Lexicon, cues: _Cues
) -> bool:
    """False only if `separated` would leave this word whole. In an unspaced post it is `bold`."""
    initial, final = codes[start] | 0x20, codes[end - 1] | 0x20
    if bold or end - start >= LONGEST_NAME or (initial in (_X, _Z, _Q) and initial == final):
        return True
    (slots, openings), trigram = cues, 0
    for third in range(start, end):
        code = plain_code(codes[np.uint64(third)], kinds[np.uint64(third)])
        trigram = _next_trigram(trigram, int(np.int64(LEET_CODES[code])))
        if openings[np.uint64(trigram)] and third - start >= 2:
            key = SEED
            for at in range(third - 2, min(end, third - 2 + _LONGEST_CUE)):
                key = extend(key, LEET_CODES[plain_code(codes[at], kinds[at])])
                if place_of(slots, mix(key)) != MISSING:
                    return True
    if end - start < LONG:
        return False
    letters = np.empty(end - start, np.uint32)
    for at in range(start, end):
        letters[at - start] = plain_code(codes[at], kinds[at])
    return len(cuts_of(letters, lexicon, UNKNOWN_COST)) > FEWEST_PARTS
