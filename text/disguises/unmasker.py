"""Sees through look-alike letters, digits for letters, spacing, stretching and hashtags.

The functions make the guesses that are safe without a dictionary, because they respect a word's
script. `Unmasker` adds those that the English dictionary confirms.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import regex

from upstander.schemas.card import Language
from upstander.text.characters import APOSTROPHE, DIGIT, EMOJI, is_latin, kind_of, look_alike
from upstander.text.disguises import dictionary
from upstander.text.disguises.dictionary import LEET, Dictionary, english, is_quantity, unstretched
from upstander.text.disguises.run_together import separated
from upstander.text.vocabulary import RUDE_WORDS

_CYRILLIC, _GREEK = regex.compile(r"\p{Cyrillic}"), regex.compile(r"\p{Greek}")
_TWINS = (
    (_CYRILLIC, str.maketrans("aceopxykABCEHKMOPTXY", "асеорхукАВСЕНКМОРТХУ")),
    (_GREEK, str.maketrans("aikopuvABEHIKMNOPTXYZ", "αικορυνΑΒΕΗΙΚΜΝΟΡΤΧΥΖ")),
)
_ALPHABETIC = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]")
_LATIN_DIGITS = regex.compile(r"(?<=\p{Latin})[013457]{1,2}(?=\p{Latin})")
_LATIN_WORD_IN_LEET = regex.compile(
    r"[013457]*+\p{Latin}++[013457]{1,2}\p{Latin}[\p{Latin}013457]*"
)
_CYRILLIC_DIGITS = regex.compile(r"(?<=\p{Cyrillic})[0346](?=\p{Cyrillic})")
_AS_CYRILLIC = str.maketrans("0346", "озчб")
_STRETCHED_VOWEL = re.compile(r"([aeiouáéíóúãıöüаиоуыэюяاوي])\1\1+")
_SYLLABLES = regex.compile(r"[가-힣](?: [가-힣])+|\p{Han}(?:[,、。] ?\p{Han})+")
_ONE_LETTER_WORDS = frozenset("aeiouyàèéôởýừạавиксоуяжбійзηοή")

_ASCII_PIECE = re.compile(r"[a-z0-9]+(?:'+[a-z0-9]+)*")
_LETTER = r"(?:[^\W_]|[@$€])"
_SPACED = re.compile(rf"{_LETTER}(?:(?!'+{_LETTER})(?:[^\w@$€]|_)++{_LETTER}){{2,}}+")
_SPACING = re.compile(r"((?:[^\w@$€]|_)+)")
_DIVIDERS = re.compile(r"[^\w@$€']|_")
_JOINING_MARGIN = 6.0  # as a cost: one word must be about 400 times as likely as its pieces
# The third "l" of "stilllost" starts a word. It would otherwise be dropped as stretching.
_DOUBLED_ENDING = re.compile(r"(?i)(?<=([fls]))(?<=[aeiou]\1\1)(?=\1(?!\1)[a-z]{2})")


def in_one_script(word: str, latin_post: bool) -> str:
    """Rewrite a word of mixed alphabets in the one that all its letters can pass for."""
    if word.isascii() or not any(map(is_latin, word)):
        return word
    foreign = {letter for letter in set(word) if not is_latin(letter) and _ALPHABETIC.match(letter)}
    if not foreign:
        return word
    twins = {ord(letter): look_alike(letter).replace("1", "i") for letter in foreign}
    can_be_latin = all(map(str.isascii, twins.values()))
    if not (can_be_latin and latin_post):
        for script, table in _TWINS:
            if script.search(word) and not any(map(is_latin, rewritten := word.translate(table))):
                return rewritten
    return word.translate(twins) if can_be_latin else word


def in_latin_letters(word: str, latin_post: bool) -> str:
    """Write look-alikes and accented letters as ASCII, unless the word may be in another script."""
    if not word.isascii() and (latin_post or all(map(is_latin, filter(str.isalpha, word)))):
        return "".join(map(look_alike, word))
    return word


def with_letters_for_digits(word: str) -> str:
    """Read digits as Latin or Cyrillic letters. Chinese and Korean words hold real numbers."""
    if word.isalpha():
        return word
    if _LATIN_WORD_IN_LEET.fullmatch(word) and len(word) > 4:
        return word.translate(LEET)
    word = _LATIN_DIGITS.sub(lambda digits: digits[0].translate(LEET), word)
    return str(_CYRILLIC_DIGITS.sub(lambda digit: digit[0].translate(_AS_CYRILLIC), word))


def with_short_vowels(word: str) -> str:
    """Cut a stretched vowel to one, since most languages seldom double a vowel."""
    return _STRETCHED_VOWEL.sub(r"\1", word)


def only_looks_spaced(text: str) -> bool:
    """Whether these are letters with their vowel signs, or real words of one character each."""
    if any(unicodedata.category(character)[0] == "M" for character in text):
        return True
    words = text.lower().split()
    return bool(_SYLLABLES.fullmatch(text)) or (
        1 < len(words) <= 4 and _ONE_LETTER_WORDS.issuperset(words)
    )


class Style(NamedTuple):
    """How a post is written, which decides what may be guessed about its words."""

    latin: bool
    leet: bool  # so even "455" is a word
    unspaced: bool


class Unmasker:
    """Reads disguised words. An English guess must be in the dictionary, and any other be safe."""

    _in_one_script = staticmethod(in_one_script)

    def __init__(self, language: Language) -> None:
        self._language, self._is_english = language, language == "english"
        self._lower = lower_case(language)
        self._dictionary = english() if self._is_english else Dictionary([])

    def is_word(self, handle: str) -> bool:
        """Whether what looks like a mention is a word, such as "@nnoying"."""
        word, cost = handle.translate(LEET), self._dictionary.cost
        return self._dictionary.find(handle) == word and cost(word) < cost(handle[1:])

    def read(self, text: str, style: Style, *, glued: bool) -> list[str]:
        """The words of a chunk. It is `glued` if invisible characters may stand for spaces."""
        if not (self._is_english and style.latin) or text.startswith("#"):
            return self._words(text, style.latin, glued)
        if style.leet and (word := self._dictionary.find(text, quantities=True)):
            return [word]
        divided = _DOUBLED_ENDING.sub("-", text) if style.unspaced else text
        words = self._words(divided, style.latin, glued)
        if style.leet:
            words = [word if word.isdigit() else word.translate(LEET) for word in words]
        return separated(words, text, style.unspaced)

    def _words(self, text: str, latin: bool, glued: bool) -> list[str]:
        """Read a chunk as spaced letters, else as one word, else as the pieces between dividers."""
        if self._is_spaced(letters := text.strip("*| ")):
            return self._spaced(letters, latin)
        if text.startswith("#"):
            text, glued = text[1:], True
        if word := self._find(text, latin):
            return [word]
        text = self._in_one_script(text, latin)
        pieces = pieces_of(lowered := self._lower(text))
        if pieces != [lowered]:  # perhaps "lo-ser", or "**l0ser**"
            if word := self._undivided(text, pieces, latin):
                return [word]
            pieces = [self._find(piece, latin) or piece for piece in pieces]
        words = list(map(self._tidied, pieces))
        if not glued:
            return words
        unknown_cost = dictionary.UNKNOWN_COST_IN_A_TAG
        return [part for word in words for part in self._dictionary.split(word, unknown_cost)]

    def _is_spaced(self, text: str) -> bool:
        return has_spaced_letters(text) and (
            (self._is_english and text.isascii()) or not only_looks_spaced(text)
        )

    def _find(self, text: str, latin: bool) -> str | None:
        """The English word that it stands for."""
        if not self._is_english or (text.isdigit() and text.isascii()):
            return None
        word = self._dictionary.find(in_latin_letters(text, latin))
        if word or len(text) <= 3 or text.isalpha() or not is_quantity(text):
            return word
        # "574b" looks like a quantity, but few quantities spell a rude word.
        word = self._dictionary.find(text, quantities=True)
        return word if word in RUDE_WORDS and any(map(str.isalpha, text)) else None

    def _undivided(self, text: str, pieces: list[str], latin: bool) -> str | None:
        """The one word that it is, if that is far likelier: "lo-ser", but not "pen.Is"."""
        word, cost = self._find(_DIVIDERS.sub("", text), latin), self._dictionary.cost
        return word if word and cost(word) + _JOINING_MARGIN < sum(map(cost, pieces)) else None

    def _tidied(self, piece: str) -> str:
        """Undo what needs no dictionary: stretching and, outside English, digits for letters."""
        if not self._is_english:
            piece = with_letters_for_digits(piece)
        return unstretched(with_short_vowels(piece) if self._language == "other" else piece)

    def _spaced(self, text: str, latin: bool) -> list[str]:
        words = self._joined(text, latin)
        return words if self._is_english else [self._tidied(word) for word in words]

    def _joined(self, text: str, latin: bool) -> list[str]:
        """Join spaced letters. Wider gaps part the words if that works, and else the dictionary."""
        parts = _SPACING.split(text)
        narrowest = min(gap.count(" ") for gap in parts[1::2])
        parts[1::2] = (" " if gap.count(" ") > narrowest else "" for gap in parts[1::2])
        typed = "".join(parts).split()
        found = [word for group in typed if (word := self._find(group, latin))]
        if len(found) == len(typed):
            return found
        if not (self._is_english and latin):
            return pieces_of(self._lower(" ".join(typed)))
        letters = unstretched("".join(map(look_alike, "".join(typed))).lower())
        if 2 * sum(map(str.isalpha, letters)) >= len(letters):
            letters = letters.translate(LEET)
        return [word for piece in pieces_of(letters) for word in self._dictionary.split(piece)]


def lower_case(language: Language) -> Callable[[str], str]:
    dotless = "ı" if language == "turkish" else "i"
    return lambda text: text.replace("İ", "i").replace("I", dotless).lower()


def has_spaced_letters(text: str) -> bool:
    return not text.isalnum() and bool(_SPACED.fullmatch(text)) and any(map(str.isalpha, text))


def pieces_of(text: str) -> list[str]:
    """The emoji of lower-case text, and its runs of letters and digits with inner apostrophes."""
    if text.isascii():
        return _ASCII_PIECE.findall(text)
    return [piece for run in "".join(map(_set_apart, text)).split() if (piece := run.strip("'"))]


@lru_cache(maxsize=4096)
def _set_apart(character: str) -> str:
    kind = kind_of(character)
    if kind == EMOJI:
        return f" {character} "
    return character if kind >= DIGIT or kind == APOSTROPHE else " "
