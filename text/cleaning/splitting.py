"""Where glued words part, given how unlikely each word is."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.text.kernels.compiled import Codes, Indices, Keys, Kinds, compiled, inlined
from upstander.text.kernels.keys import MISSING, SEED, KeyTable, extend, mix, place_of, word_keys
from upstander.text.normalising.encoding import code_points

LONGEST_WORD = 16
# What a word outside the dictionary costs, and each of its letters. A hashtag is often a name,
# which must not be cut up into rude words, so there a long unknown word comes cheaper.
UNKNOWN_COST, UNKNOWN_COST_IN_A_TAG = (7.0, 2.6), (10.0, 1.9)
_FILTER_BITS = 2**20


class Lexicon(NamedTuple):
    """Words and their costs, as compiled loops read them."""

    slots: Keys
    costs: NDArray[np.float64]
    bloom_filter: Kinds  # rules out most strings sooner than `slots` can


class Splitter:
    def __init__(self, costs: Mapping[str, float]) -> None:
        self.costs = costs
        keys, bits = word_keys(costs), np.zeros(_FILTER_BITS, np.bool_)
        bits[keys % _FILTER_BITS] = True
        self.lexicon = Lexicon(
            KeyTable(keys).slots, np.array([*costs.values()]), np.packbits(bits, bitorder="little")
        )

    def cost(self, word: str) -> float:
        """How unlikely the word is, as a negative logarithm."""
        return self.costs.get(word) or UNKNOWN_COST[0] + UNKNOWN_COST[1] * len(word)

    def split(self, text: str, unknown_cost: tuple[float, float] = UNKNOWN_COST) -> list[str]:
        """The likeliest words that were glued together to make this."""
        if not (self.costs and text.isascii()) or text.isdigit():
            return [text]
        cuts = cuts_of(code_points(text).copy(), self.lexicon, unknown_cost).tolist()
        return [text[start:end] for start, end in pairwise(cuts)]


@compiled
def cuts_of(letters: Codes, lexicon: Lexicon, unknown_cost: tuple[float, float]) -> Indices:
    """Where the words start, and then the end, by dynamic programming from the last letter."""
    slots, costs, bloom_filter = lexicon
    lowest, ends = np.empty(len(letters) + 1), np.empty(len(letters) + 1, np.int64)
    lowest[-1] = 0
    for start in range(len(letters) - 1, -1, -1):
        key, least, best = SEED, np.inf, start
        for end in range(start + 1, min(start + LONGEST_WORD, len(letters)) + 1):
            key = extend(key, letters[np.uint64(end - 1)])
            cost = unknown_cost[0] + unknown_cost[1] * (end - start)
            if _may_hold(bloom_filter, mix(key)):
                place = place_of(slots, mix(key))
                cost = cost if place == MISSING else costs[place]
            cost += lowest[np.uint64(end)]
            best, least = end if cost < least else best, min(cost, least)
        lowest[start], ends[start] = least, best
    cuts = np.empty(len(letters) + 1, np.int64)
    count = cuts[0] = 0
    while cuts[count] < len(letters):
        cuts[count + 1] = ends[cuts[count]]
        count += 1
    return cuts[: count + 1]


@inlined
def _may_hold(bloom_filter: Kinds, key: np.uint64) -> bool:
    bit = np.int64(key) & (_FILTER_BITS - 1)
    return bool(bloom_filter[bit >> 3] >> (bit & 7) & 1)
