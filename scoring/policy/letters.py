"""The shapes of characters. Letters that can pass for each other share one.

A term's skeleton is its letters' shapes, without gaps or repeats, so no disguise changes it.
"""

import re
import sys
import unicodedata
from functools import lru_cache

import numpy as np
import regex

from upstander.scoring.policy.kernels.outlines import SPACE, UNSURE, mark_of
from upstander.scoring.policy.kernels.search import (
    CAPITAL,
    GAP,
    IGNORED,
    LETTER,
    SEPARATE,
    UNSEEN,
    Alphabet,
)
from upstander.text.cleaning.characters import (
    DIGIT,
    is_emoji,
    kind_of,
    look_alike,
    unstyled_in_any_script,
)
from upstander.text.cleaning.dictionary import LEET
from upstander.text.cleaning.scripts import with_letters_for_digits
from upstander.text.kernels.compiled import Codes

SYMBOLS = "@$!|€"  # each may stand for a letter, or be punctuation
ZERO_WIDTH_SPACE = "\u200b"
# Scripts that have no spaces between words or, in Korean, before a word's particles.
UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
# The vowel points of Hebrew and Arabic, and Arabic's stretching line, which writers may leave out.
_OPTIONAL = regex.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u0652\u0670]")
_REPEAT = re.compile(r"(.)(?=\1)")
_VOICING_MARKS = "\u3099\u309a\uff9e\uff9f"
# Greek capitals lose their accents, and most Russian writers leave out the dots.
_SAME_LETTERS = str.maketrans("άέήίόύώё", "αεηιουωе", "\u0307")

# Filled as characters are met: all of Unicode would take many seconds.
ALPHABET = Alphabet(
    np.zeros(sys.maxunicode + 1, np.uint8),
    np.zeros((sys.maxunicode + 1, 2), np.uint32),
    np.zeros(sys.maxunicode + 1, np.uint64),
)


def learn_characters(codes: Codes) -> None:
    """Add to `ALPHABET` those that it lacks."""
    for code in np.unique(codes[ALPHABET.roles.take(codes) == UNSEEN]).tolist():
        first, second = (np.uint32(ord(shape or "\0")) for shape in shapes_of(chr(code)))
        ALPHABET.shapes[code] = first, second
        if first:
            ALPHABET.marks[code] = mark_of(first) | UNSURE * (first != second)
        elif chr(code) == " ":
            ALPHABET.marks[code] = SPACE
        ALPHABET.roles[code] = _role_of(chr(code))  # last, as another thread may be reading


def plain(text: str) -> str:
    """Without styling, invisible characters and optional marks."""
    text = unstyled_in_any_script(text)
    return text if text.isascii() else _OPTIONAL.sub("", text).replace("ß", "ss")


def folded(text: str) -> str:
    return text.casefold().translate(_SAME_LETTERS)


def unaccented(letter: str) -> str:
    parts = unicodedata.normalize("NFD", letter)
    return parts[0] if all(map(unicodedata.combining, parts[1:])) else letter


def skeleton_of(letters: str) -> str:
    shapes = letters.translate(_ASCII_SHAPES) if letters.isascii() else _shapes(letters)
    return _REPEAT.sub("", shapes)


def _shapes(letters: str) -> str:
    return "".join(shapes_of(letter)[0] for letter in letters)


@lru_cache(maxsize=2**14)
def shapes_of(character: str) -> tuple[str, str]:
    """Its shape in each of two readings, or "" where it is no letter.

    In the second, symbols and emoji are punctuation, a capital is what it looks like rather than
    what its small letter does, and a digit stands for a Cyrillic letter.
    """
    letter = plain(character)[:1]
    if not letter or character in _VOICING_MARKS:
        return "", ""
    if letter in SYMBOLS or is_emoji(letter):
        return _shape(letter), ""
    if kind_of(character) < DIGIT or kind_of(letter) < DIGIT:
        return "", ""
    other = with_letters_for_digits(f"ж{letter}ж")[1] if letter.isdigit() else letter
    return _shape(folded(letter)[0]), _shape(other)


def _shape(letter: str) -> str:
    twin = look_alike(base := unaccented(letter))
    shape = folded(twin if len(twin) == 1 else base)[:1] or base
    return shape.translate(LEET).replace("l", "i")


def _role_of(character: str) -> int:
    first, second = shapes_of(character)
    if not first:
        is_ignored = not plain(character) or character in _VOICING_MARKS
        return IGNORED if is_ignored and character != ZERO_WIDTH_SPACE else GAP
    if not second or UNSPACED.match(character):
        return SEPARATE
    return CAPITAL if character.isupper() else LETTER


_ASCII_SHAPES = {code: shapes_of(chr(code))[0] or None for code in range(128)}
