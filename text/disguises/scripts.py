"""Guesses that are safe without a dictionary, because they respect a word's script."""

import re
import unicodedata

import regex

from upstander.text.characters import is_latin, look_alike
from upstander.text.disguises.dictionary import LEET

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
