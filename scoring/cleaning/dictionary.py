"""Which word a disguised spelling stands for, and where glued words part."""

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.scoring.kernels.compiled import Codes, Indices, Keys, compiled
from upstander.scoring.kernels.keys import MISSING, SEED, KeyTable, extend, mix, place_of, word_keys
from upstander.scoring.normalising.encoding import code_points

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
LONGEST_WORD = 16
_RARITY_MARGIN = 5.0
# What a word outside the dictionary costs, and each of its letters. A hashtag is often a name,
# which must not be cut up into rude words, so there a long unknown word comes cheaper.
_UNKNOWN_COST, UNKNOWN_COST_IN_A_TAG = (7.0, 2.6), (10.0, 1.9)


class Lexicon(NamedTuple):
    """The dictionary as compiled loops read it."""

    slots: Keys
    costs: NDArray[np.float64]


class Dictionary:
    def __init__(self, words: Sequence[str]) -> None:
        # By Zipf's law, a word's improbability follows from its rank.
        self._costs = {word: math.log(10 * rank) for rank, word in enumerate(words, 1)}
        self.lexicon = Lexicon(KeyTable(word_keys(words)).slots, np.array([*self._costs.values()]))
        rarest_first = words[::-1]  # so that the commonest word of each shape is kept
        lines = "\n".join(rarest_first)
        self._by_squeezed, self._by_strokes, self._by_consonants = (
            dict(zip(shapes.split(), rarest_first, strict=True))
            for shapes in (_squeezed(lines), lines.translate(_STROKES), lines.translate(_VOWELS))
        )
        self._starred = [word for word in _STARRED.split() if word in self._costs]

    def __len__(self) -> int:
        return len(self._costs)

    def __contains__(self, word: str) -> bool:
        return word in self._costs

    def cost(self, word: str) -> float:
        """How unlikely the word is, as a negative logarithm."""
        return self._costs.get(word) or _UNKNOWN_COST[0] + _UNKNOWN_COST[1] * len(word)

    def find(self, typed: str, *, quantities: bool = False) -> str | None:
        """The word that this is or stands for. "45s", "1st" and "A55" are `quantities`."""
        text = typed.lower()
        if text in self._costs:
            return text
        letters = text.translate(LEET)
        if letters != text and not quantities and _QUANTITY.fullmatch(typed):
            return None
        if "*" in letters:
            return self._starred_word(letters)
        if letters in self._costs:
            return letters
        if "1" in text or "|" in text:  # an i or an l
            word = self._by_strokes.get(letters.translate(_STROKES))
            if word:
                return word
        if (shorter := unstretched(letters)) == letters:
            return None
        # "asssss" is "ass" though "as" is commoner, but "youuuu" is not the rare "youu".
        commonest = self._by_squeezed.get(_squeezed(letters))
        if commonest and self._costs.get(shorter, math.inf) < self.cost(commonest) + _RARITY_MARGIN:
            return shorter
        return commonest

    def split(self, text: str, unknown_cost: tuple[float, float] = _UNKNOWN_COST) -> list[str]:
        """The likeliest words that were glued together to make this."""
        if not (self._costs and text.isascii()) or text.isdigit():
            return [text]
        cuts = cuts_of(code_points(text).copy(), self.lexicon, unknown_cost).tolist()
        return [text[start:end] for start, end in pairwise(cuts)]

    def _starred_word(self, text: str) -> str | None:
        if text.startswith("*") and text.endswith("*"):  # *emphasis*
            return None
        commonest = self._by_consonants.get(text.translate(_VOWELS), "")
        fitting = (word for word in (*self._starred, commonest) if len(word) == len(text))
        return next((word for word in fitting if all(map(_may_stand_for, text, word))), None)


def _may_stand_for(typed: str, letter: str) -> bool:
    return typed in (letter, "*")


def unstretched(text: str) -> str:
    """Cut each run of a letter to two."""
    return _STRETCH.sub(_twice, text)


def _twice(run: re.Match[str]) -> str:
    return run[1] * 2


def _squeezed(text: str) -> str:
    return _REPEAT.sub("", text)


@compiled
def cuts_of(letters: Codes, lexicon: Lexicon, unknown_cost: tuple[float, float]) -> Indices:
    """Where the words start, and then the end, by dynamic programming from the last letter."""
    slots, costs = lexicon
    lowest, ends = np.empty(len(letters) + 1), np.empty(len(letters) + 1, np.int64)
    lowest[-1] = 0
    for start in range(len(letters) - 1, -1, -1):
        key, lowest[start] = SEED, np.inf
        for end in range(start + 1, min(start + LONGEST_WORD, len(letters)) + 1):
            key = extend(key, letters[end - 1])
            place = place_of(slots, mix(key))
            unknown = unknown_cost[0] + unknown_cost[1] * (end - start)
            cost = lowest[end] + (unknown if place == MISSING else costs[place])
            if cost < lowest[start]:
                lowest[start], ends[start] = cost, end
    cuts = np.empty(len(letters) + 1, np.int64)
    count = cuts[0] = 0
    while cuts[count] < len(letters):
        cuts[count + 1] = ends[cuts[count]]
        count += 1
    return cuts[: count + 1]


@cache
def english() -> Dictionary:
    return Dictionary(ENGLISH_WORDS.read_text("ascii").split())
