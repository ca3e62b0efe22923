"""One compiled pass finds the plain chunks that may hide words, so most never reach Python."""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from upstander.scoring.cleaning.characters import APOSTROPHE, DIGIT, HASH, LATIN
from upstander.scoring.cleaning.chunks import IRREGULAR, PLAIN, Chunks
from upstander.scoring.cleaning.dictionary import LEET_CODES, english
from upstander.scoring.cleaning.run_together import (
    CUES,
    FEWEST_PARTS,
    LONG,
    LONGEST_NAME,
    SHORTEST,
    SHORTEST_UNSPACED,
)
from upstander.scoring.cleaning.splitting import UNKNOWN_COST, Lexicon, cuts_of
from upstander.scoring.kernels.compiled import Codes, Flags, Indices, Keys, Kinds, between, compiled
from upstander.scoring.kernels.keys import MISSING, SEED, KeyTable, extend, mix, place_of, word_keys

_X, _Z, _Q, _APOSTROPHE, _SPACE = map(ord, "xzq' ")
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


@compiled
def _next_trigram(trigram: int, code: int) -> int:
    """Five bits tell ASCII letters apart, whatever their case."""
    return (trigram << 5 | code & 31) & (_TRIGRAMS - 1)


def mark_suspects(
    codes: Codes, kinds: Kinds, chunks: Chunks, readings: Indices
) -> tuple[Flags, Flags]:
    """Send plain chunks that may hide words to the slow path.

    Returns which posts are in leet, and which have no spaces.
    """
    return _mark_suspects(codes, kinds, chunks, readings, english().lexicon, _cues())


@compiled
def _mark_suspects(
    codes: Codes, kinds: Kinds, chunks: Chunks, readings: Indices, lexicon: Lexicon, cues: _Cues
) -> tuple[Flags, Flags]:
    spans, forms, first, known = chunks.spans, chunks.forms, chunks.first, lexicon.slots
    in_leet, unspaced = np.zeros(len(first) - 1, np.bool_), np.ones(len(first) - 1, np.bool_)
    for post in range(len(in_leet)):
        if first[post] < first[post + 1]:
            place, last = spans[first[post], 0], spans[first[post + 1] - 1, 1]
            while place < last and codes[place] != _SPACE:
                place += 1
            unspaced[post] = place == last
        leet_weight, shortest = 0, SHORTEST_UNSPACED if unspaced[post] else SHORTEST
        for chunk in between(first[post], first[post + 1]):
            start, end = spans[chunk, 0], spans[chunk, 1]
            if forms[chunk] == IRREGULAR:
                leet_weight += _leet_weight(codes, kinds, start, end, known)
            elif end - start >= shortest and forms[chunk] == PLAIN and kinds[start] != HASH:
                while start < end:  # each word of "well-known"
                    at, key = np.uint64(start), SEED
                    while np.int64(at) < end and kinds[at] >= APOSTROPHE:
                        key = extend(key, _lower(codes[at], kinds[at]))
                        at += np.uint64(1)
                    stop = int(np.int64(at))
                    is_unknown = stop - start >= shortest and place_of(known, mix(key)) == MISSING
                    if is_unknown and (
                        unspaced[post] or _may_hide_words(codes, kinds, start, stop, lexicon, cues)
                    ):
                        forms[chunk] = IRREGULAR
                        readings[chunk, 0], readings[chunk, 1] = spans[chunk, 0], end
                    start = stop + 1
        in_leet[post] = leet_weight > 1 and 5 * leet_weight >= first[post + 1] - first[post]
        if in_leet[post]:
            for chunk in range(first[post], first[post + 1]):
                if forms[chunk] == PLAIN and kinds[spans[chunk, 0]] == DIGIT:
                    forms[chunk] = IRREGULAR
    return in_leet, unspaced


@compiled
def _lower(code: np.uint32, kind: int) -> np.uint32:
    return np.uint32(_APOSTROPHE if kind == APOSTROPHE else code | 0x20)


@compiled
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
    codes: Codes, kinds: Kinds, start: int, end: int, lexicon: Lexicon, cues: _Cues
) -> bool:
    """False only if `separated` would leave this word whole, in a post that has spaces."""
    initial, final = codes[start] | 0x20, codes[end - 1] | 0x20
    if end - start >= LONGEST_NAME or (initial in (_X, _Z, _Q) and initial == final):
        return True
    trigram = 0
    for third in range(start, end):
        trigram = _next_trigram(trigram, int(np.int64(codes[third])))
        if third - start >= 2 and cues.openings[trigram]:
            key = SEED
            for at in range(third - 2, min(end, third - 2 + _LONGEST_CUE)):
                key = extend(key, _lower(codes[at], kinds[at]))
                if place_of(cues.slots, mix(key)) != MISSING:
                    return True
    if end - start < LONG:
        return False
    letters = np.array([_lower(codes[at], kinds[at]) for at in range(start, end)], np.uint32)
    return len(cuts_of(letters, lexicon, UNKNOWN_COST)) > FEWEST_PARTS
