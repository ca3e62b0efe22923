"""Which word a disguised spelling stands for."""

import math
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from upstander.text.cleaning.splitting import Splitter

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


class Dictionary(Splitter):
    def __init__(self, words: Sequence[str]) -> None:
        # By Zipf's law, a word's improbability follows from its rank.
        super().__init__({word: math.log(10 * rank) for rank, word in enumerate(words, 1)})
        rarest_first = words[::-1]  # so that the commonest word of each shape is kept
        lines = "\n".join(rarest_first)
        self._by_squeezed, self._by_strokes, self._by_consonants = (
            dict(zip(shapes.split(), rarest_first, strict=True))
            for shapes in (_squeezed(lines), lines.translate(_STROKES), lines.translate(_VOWELS))
        )
        self._starred: dict[int, list[str]] = {}  # by length
        for word in filter(self.costs.__contains__, _STARRED.split()):
            self._starred.setdefault(len(word), []).append(word)

    def __len__(self) -> int:
        return len(self.costs)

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
        commonest = self._by_squeezed.get(_squeezed(letters))
        if commonest and self.costs.get(shorter, math.inf) < self.cost(commonest) + _RARITY_MARGIN:
            return shorter
        return commonest

    def _starred_word(self, text: str) -> str | None:
        if text.startswith("*") and text.endswith("*"):  # *emphasis*
            return None
        commonest = self._by_consonants.get(text.translate(_VOWELS), "")
        fitting = (*self._starred.get(len(text), ()), *commonest.split())
        return next((word for word in fitting if all(map(_may_stand_for, text, word))), None)


def is_quantity(typed: str) -> bool:
    return bool(_QUANTITY.fullmatch(typed))


def _may_stand_for(typed: str, letter: str) -> bool:
    return typed in (letter, "*")


def unstretched(text: str) -> str:
    """Cut each run of a letter to two."""
    return _STRETCH.sub(_twice, text) if len(text) > 2 else text


def _twice(run: re.Match[str]) -> str:
    return run[1] * 2


def _squeezed(text: str) -> str:
    return _REPEAT.sub("", text)


@cache
def english() -> Dictionary:
    return Dictionary(ENGLISH_WORDS.read_text("ascii").split())
