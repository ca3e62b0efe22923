"""The dictionary: which word a disguised spelling stands for, and where glued words part.

A word's cost is how unlikely it is, as a negative logarithm.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.text.kernels.arrays import Codes, Indices, Keys, code_points
from upstander.text.kernels.keys import MISSING, SEED, extend, mix, place_of, word_slots
from upstander.text.kernels.loops import compiled

# The commonest first. Models depend on it, so it changes only with the cleaning's version.
ENGLISH_WORDS = Path(__file__).with_name("english.txt")

# Every ASCII character is listed, because `str.translate` is slow to find that one is not.
_ASCII = {code: code for code in range(128)}
LEET = _ASCII | str.maketrans("0134578@$!|€96", "oieastbasiiegg")
LEET_CODES = np.array([ord(chr(code).lower().translate(LEET)) for code in range(128)], np.uint32)
_STROKES = _ASCII | str.maketrans("l", "i")
_VOWELS = _ASCII | str.maketrans("aeiou", "*****")
_STRETCH = re.compile(r"(\D)\1\1+")
_REPEAT = re.compile(r"(.)(?=\1)")
_QUANTITY = re.compile(
    r"[$€]?\d+(?:th|am|pm|ms|[a-z]|(?<=1)st|(?<=2)nd|(?<=3)rd)|[A-Z]\d+|[$€]?[\d*|!]+[$€]?|[$€*|]+"
)
# The words that people star out, which are seldom the commonest words that fit.
_STARRED = """
    fuck shit bitch cunt dick ass cock pussy slut whore twat fag faggot nigger nigga retard rape
    damn piss crap kill die idiot loser fat fucking fucked fucker fucks fuckin asshole assholes
    bitches bastard bullshit shitty dumbass dickhead motherfucker retarded faggots niggers wanker
"""
_RARITY_MARGIN = 5.0
LONGEST_WORD = 16
FEWEST_SPACED_LETTERS = 3  # of a word that is spelt out, as in "d i e"
# What a word outside the dictionary costs, and each of its letters. A hashtag is often a name,
# which must not be cut up into rude words, so there a long unknown word comes cheaper.
UNKNOWN_COST, UNKNOWN_COST_IN_A_TAG = (7.0, 2.6), (10.0, 1.9)


class Lexicon(NamedTuple):
    """Words and their costs, as compiled loops read them."""

    slots: Keys
    costs: NDArray[np.float64]


class Splitter:
    """Words with their costs, by which it splits text that has no spaces."""

    def __init__(self, costs: Mapping[str, float]) -> None:
        self.costs = costs
        self.lexicon = Lexicon(word_slots(costs), np.array([*costs.values()]))

    def cost(self, word: str) -> float:
        return self.costs.get(word) or UNKNOWN_COST[0] + UNKNOWN_COST[1] * len(word)

    def split(self, text: str, unknown_cost: tuple[float, float] = UNKNOWN_COST) -> list[str]:
        """The likeliest words that were glued together to make this."""
        if not (self.costs and text.isascii()) or text.isdigit():
            return [text]
        cuts = cuts_of(code_points(text).copy(), self.lexicon, unknown_cost).tolist()
        return [text[start:end] for start, end in pairwise(cuts)]


class Dictionary(Splitter):
    """Takes its words with the commonest first."""

    def __init__(self, words: Sequence[str]) -> None:
        # By Zipf's law, a word's improbability follows from its rank.
        super().__init__({word: math.log(10 * rank) for rank, word in enumerate(words, 1)})
        rarest_first = words[::-1]  # so that the commonest word of each pattern is kept
        lines = "\n".join(rarest_first)
        self._by_squeezed, self._by_strokes, self._by_consonants = (
            dict(zip(patterns.split(), rarest_first, strict=True))
            for patterns in (squeezed(lines), lines.translate(_STROKES), lines.translate(_VOWELS))
        )
        self._starred = [word for word in _STARRED.split() if word in self.costs]

    def __contains__(self, word: str) -> bool:
        return word in self.costs

    def find(self, typed: str, *, quantities: bool = False) -> str | None:
        """The word that this is or stands for. "45s", "1st" and "A55" are `quantities`."""
        text = typed.lower()
        if text in self.costs:
            return text
        letters = text.translate(LEET)
        if not letters.isascii() or (letters != text and not quantities and is_quantity(typed)):
            return None
        if "*" in letters:
            return self._starred_word(letters)
        if letters in self.costs:
            return letters
        if "1" in text or "|" in text:  # an i or an l
            word = self._by_strokes.get(letters.translate(_STROKES))
            if word:
                return word
        if (shorter := unstretched(letters)) == letters:
            return None
        # "asssss" is "ass" though "as" is commoner, but "youuuu" is not the rare "youu".
        commonest = self._by_squeezed.get(squeezed(letters))
        if commonest and self.costs.get(shorter, math.inf) < self.cost(commonest) + _RARITY_MARGIN:
            return shorter
        return commonest

    def _starred_word(self, text: str) -> str | None:
        if text.startswith("*") and text.endswith("*"):  # *emphasis*
            return None
        commonest = self._by_consonants.get(text.translate(_VOWELS), "")
        for word in (word for word in (*self._starred, commonest) if len(word) == len(text)):
            if all(typed in (letter, "*") for typed, letter in zip(text, word, strict=True)):
                return word
        return None


def is_quantity(typed: str) -> bool:
    return bool(_QUANTITY.fullmatch(typed))


def unstretched(text: str) -> str:
    """Cut each run of a letter to two."""
    return _STRETCH.sub(lambda run: run[1] * 2, text) if len(text) > 2 else text


def squeezed(text: str) -> str:
    """Cut each run of a character to one."""
    return _REPEAT.sub("", text)


@cache
def english() -> Dictionary:
    return Dictionary(ENGLISH_WORDS.read_text("ascii").split())


@compiled
def cuts_of(letters: Codes, lexicon: Lexicon, unknown_cost: tuple[float, float]) -> Indices:
    """Where the words start, and then the end, by dynamic programming from the last letter."""
    slots, costs = lexicon
    lowest, ends = np.empty(len(letters) + 1), np.empty(len(letters) + 1, np.int64)
    lowest[-1] = 0
    for start in range(len(letters) - 1, -1, -1):
        key, least, best = SEED, np.inf, start
        for end in range(start + 1, min(start + LONGEST_WORD, len(letters)) + 1):
            key = extend(key, letters[np.uint64(end - 1)])
            place = place_of(slots, mix(key))
            cost = unknown_cost[0] + unknown_cost[1] * (end - start)
            cost = (cost if place == MISSING else costs[place]) + lowest[np.uint64(end)]
            best, least = end if cost < least else best, min(cost, least)
        lowest[start], ends[start] = least, best
    cuts = np.empty(len(letters) + 1, np.int64)
    count = cuts[0] = 0
    while cuts[count] < len(letters):
        cuts[count + 1] = ends[cuts[count]]
        count += 1
    return cuts[: count + 1]
