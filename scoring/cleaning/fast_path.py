"""Reads simple mentions, hashtags and hyphenated words without Python.

It gives exactly what the reader would, for English with disguises unmasked.
"""

import numpy as np

from upstander.scoring.cleaning.characters import DASH, DIGIT, DOT, HASH, LATIN
from upstander.scoring.cleaning.chunks import IRREGULAR, MENTION, PLAIN, Chunks
from upstander.scoring.cleaning.dictionary import LEET_CODES
from upstander.scoring.cleaning.splitting import UNKNOWN_COST_IN_A_TAG, Lexicon, cuts_of
from upstander.scoring.kernels.compiled import Codes, Indices, Kinds, compiled
from upstander.scoring.kernels.keys import MISSING, SEED, extend, mix, place_of

_AT, _SPACE = map(ord, "@ ")


@compiled
def read_simple_chunks(
    codes: Codes, kinds: Kinds, chunks: Chunks, lexicon: Lexicon, readings: Indices
) -> Codes:
    """Write readings, which are to follow `codes`, and point their chunks at them."""
    forms, slots = chunks.forms, lexicon.slots
    written, size = np.empty(2 * len(codes), np.uint32), 0
    for chunk in range(len(forms)):
        if forms[chunk] != IRREGULAR:
            continue
        start, end = readings[chunk, 0], readings[chunk, 1]
        is_handle, is_tag = codes[start] == _AT, kinds[start] == HASH
        key, own = extend(SEED, LEET_CODES[_AT]) if is_handle else SEED, size
        dividers, simple = 0, end - start > 1
        for at in range(start + (is_handle or is_tag), end):
            letter = _SPACE
            if kinds[at] == LATIN or (is_handle and kinds[at] == DIGIT):
                letter = LEET_CODES[codes[at]]
                key = extend(key, LEET_CODES[codes[at]])
                stretched = own > size + 1 and written[own - 1] == written[own - 2] == letter
                simple &= is_handle or not stretched
            else:
                dividers += 1
                simple &= DOT <= kinds[at] <= DASH and not (is_handle or is_tag)
            written[own] = letter
            own += 1
        is_word = place_of(slots, mix(key)) != MISSING
        is_spaced = dividers > 1 and 2 * dividers + 1 >= end - start
        if not simple or is_spaced or (is_word and not is_tag):
            continue  # perhaps "l.o.s.e.r", "@ss" or "lo-ser"
        if is_handle:
            forms[chunk] = MENTION
            continue
        if is_tag and not is_word:
            cuts = cuts_of(written[size:own], lexicon, UNKNOWN_COST_IN_A_TAG)
            own = size
            for word in range(len(cuts) - 1):
                for at in range(cuts[word], cuts[word + 1]):
                    written[own] = LEET_CODES[codes[start + 1 + at]]
                    own += 1
                written[own] = _SPACE
                own += 1
        forms[chunk] = PLAIN
        readings[chunk, 0], readings[chunk, 1] = len(codes) + size, len(codes) + own
        size = own
    return written[:size]
