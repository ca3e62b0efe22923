"""Sees through look-alike letters, digits for letters, spacing, stretching and hashtags."""

import re
from itertools import groupby

from schemas.cleaning import Language
from scoring.cleaning.characters import APOSTROPHE, DIGIT, is_latin, kind_of, look_alike
from scoring.cleaning.dictionary import LEET, Dictionary, english, unstretched
from scoring.cleaning.steps import lower_case

_ASCII_PIECE = re.compile(r"[a-z0-9]+(?:'+[a-z0-9]+)*")
_LETTER = r"(?:[^\W_]|[@$€])"
_SPACED = re.compile(rf"{_LETTER}(?:(?:[^\w@$€]|_)++{_LETTER}){{2,}}+")
_SPACING = re.compile(r"((?:[^\w@$€]|_)+)")
_DIGITS_IN_A_WORD = re.compile(r"(?<=[^\W\d])[013457]{1,2}(?=[^\W\d])")


class Unmasker:
    """In English a guess must be in the dictionary. Elsewhere only safe guesses are made."""

    def __init__(self, language: Language) -> None:
        self._lower = lower_case(language)
        self._dictionary = english() if language == "english" else Dictionary([])
        self._guesses_digits = language != "english"

    def is_word(self, handle: str) -> bool:
        """Whether what looks like a mention is a word, such as "@nnoying"."""
        return handle[1:] not in self._dictionary and bool(self._dictionary.find(handle))

    def read(self, text: str, latin: bool, *, glued: bool) -> list[str]:
        """The words of a chunk. It is `glued` if invisible characters may stand for spaces."""
        if _SPACED.fullmatch(text) and any(map(str.isalpha, text)):
            return self._spaced(text, latin)
        if text.startswith("#"):
            text, glued = text[1:], True
        if word := self._find(text, latin):
            return [word]
        if latin and not text.isascii() and any(map(is_latin, text)):
            text = "".join(letter if is_latin(letter) else look_alike(letter) for letter in text)
        words = [self._mend(piece, latin) for piece in pieces_of(self._lower(text))]
        return [part for word in words for part in self._dictionary.split(word)] if glued else words

    def _find(self, text: str, latin: bool) -> str | None:
        if not text.isascii() and (latin or all(map(is_latin, filter(str.isalpha, text)))):
            text = "".join(map(look_alike, text))
        return self._dictionary.find(text)

    def _mend(self, piece: str, latin: bool) -> str:
        if self._guesses_digits:
            piece = _DIGITS_IN_A_WORD.sub(lambda digits: digits[0].translate(LEET), piece)
        return (piece.isalpha() and self._find(piece, latin)) or unstretched(piece)

    def _spaced(self, text: str, latin: bool) -> list[str]:
        """Trust wider gaps to part the words if that gives words, and else the dictionary."""
        parts = _SPACING.split(text)
        narrowest = min(gap.count(" ") for gap in parts[1::2])
        parts[1::2] = (" " if gap.count(" ") > narrowest else "" for gap in parts[1::2])
        typed = "".join(parts).split()
        found = [word for group in typed if (word := self._find(group, latin))]
        if len(found) == len(typed):
            return found
        if not (self._dictionary and latin):
            return pieces_of(self._lower(" ".join(typed)))
        letters = "".join(map(look_alike, "".join(typed))).lower()
        return [word for piece in pieces_of(letters) for word in self._dictionary.split(piece)]


def pieces_of(text: str) -> list[str]:
    """The runs of letters and digits in lower-case text, with the apostrophes inside them."""
    if text.isascii():
        return _ASCII_PIECE.findall(text)
    runs = ("".join(run).strip("'") for kept, run in groupby(text, _belongs_in_a_word) if kept)
    return [run for run in runs if run]


def _belongs_in_a_word(character: str) -> bool:
    return character.isalpha() or (kind := kind_of(character)) >= DIGIT or kind == APOSTROPHE
