"""Which word a disguised spelling stands for, and where glued words part."""

import math
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

# The commonest first. Models depend on it, so it changes only with the cleaning's version.
ENGLISH_WORDS = Path(__file__).with_name("english.txt")

LEET = str.maketrans("0134578@$!|€96", "oieastbasiiegg")
_STROKES = str.maketrans("l", "i")
_VOWELS = str.maketrans("aeiou", "*****")
_STRETCH = re.compile(r"(\D)\1{2,}")
_REPEAT = re.compile(r"(.)\1+")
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
_UNKNOWN_WORD_COST, _UNKNOWN_LETTER_COST = 10.0, 1.9


class Dictionary:
    def __init__(self, words: Sequence[str]) -> None:
        # By Zipf's law, a word's improbability follows from its rank.
        self._costs = {word: math.log(10 * rank) for rank, word in enumerate(words, 1)}
        rarest_first = words[::-1]  # so that the commonest word of each shape is kept
        lines = "\n".join(rarest_first)
        self._by_squeezed, self._by_strokes, self._by_consonants = (
            dict(zip(shapes.split(), rarest_first, strict=True))
            for shapes in (_squeezed(lines), lines.translate(_STROKES), lines.translate(_VOWELS))
        )
        self._starred = [word for word in _STARRED.split() if word in self._costs]

    def __len__(self) -> int:
        return len(self._costs)

    def cost(self, word: str) -> float:
        """How unlikely the word is, as a negative logarithm."""
        return self._costs.get(word) or _UNKNOWN_WORD_COST + _UNKNOWN_LETTER_COST * len(word)

    def find(self, typed: str) -> str | None:
        """The word that this is or stands for. "45s", "1st" and "A55" stand for none."""
        text = typed.lower()
        if text in self._costs:
            return text
        if not text.isalpha() and _QUANTITY.fullmatch(typed):
            return None
        letters = text.translate(LEET)
        if "*" in letters:
            return self._behind_stars(letters)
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
        if commonest and shorter in self._costs and self.cost(shorter) < self.cost(commonest) + 5:
            return shorter
        return commonest

    def split(self, text: str) -> list[str]:
        """The likeliest words that were glued together to make this, by dynamic programming."""
        if not (self._costs and text.isascii()) or text.isdigit():
            return [text]
        cost_of = self._costs.get
        costs, starts = [0.0], [0]
        for end in range(1, len(text) + 1):
            lowest, best = math.inf, 0
            for start in range(max(0, end - LONGEST_WORD), end):
                own = cost_of(text[start:end])
                cost = costs[start] + (
                    own or _UNKNOWN_WORD_COST + _UNKNOWN_LETTER_COST * (end - start)
                )
                if cost < lowest:
                    lowest, best = cost, start
            costs.append(lowest)
            starts.append(best)
        words, end = [], len(text)
        while end:
            words.append(text[starts[end] : end])
            end = starts[end]
        return words[::-1]

    def _behind_stars(self, text: str) -> str | None:
        if text.startswith("*") and text.endswith("*"):  # *emphasis*
            return None
        candidates = [*self._starred, self._by_consonants.get(text.translate(_VOWELS), "")]
        for word in candidates:
            if len(word) == len(text) and all(
                t in (w, "*") for t, w in zip(text, word, strict=True)
            ):
                return word
        return None


def unstretched(text: str) -> str:
    """Cut each run of a letter to two."""
    return _STRETCH.sub(_twice, text)


def _twice(run: re.Match[str]) -> str:
    return run[1] * 2


def _squeezed(text: str) -> str:
    return _REPEAT.sub(r"\1", text)


@cache
def english() -> Dictionary:
    return Dictionary(ENGLISH_WORDS.read_text("ascii").split())
