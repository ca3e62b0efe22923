"""A policy's terms, as words and as skeletons.

Two words are taken from Unicode's standard on confusable characters, UTS 39. Characters that can
pass for each second share a *prototype*. A text's *skeleton* is its prototypes, here without gaps
or repeats, so no disguise changes it.

>>> skeleton_of("Kill"), skeleton_of("k 1 | |")
('ki', 'ki')
"""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import regex

from upstander.text.characters import DIGIT, is_emoji, kind_of, look_alike, unstyled
from upstander.text.disguises.dictionary import LEET, english, squeezed
from upstander.text.disguises.scripts import in_one_script, with_letters_for_digits

SYMBOLS = "@$!|€"  # each may stand for a letter, or be punctuation
ZERO_WIDTH_SPACE = "\u200b"
# Scripts that have no spaces between words or, in Korean, before a word's particles.
UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
# The vowel points of Hebrew and Arabic, and Arabic's stretching line, which writers may leave out.
_OPTIONAL = regex.compile("[\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u0652\u0670]")
VOICING_MARKS = "\u3099\u309a\uff9e\uff9f"
# Greek capitals lose their accents, and most Russian writers leave out the dots.
_SAME_LETTERS = str.maketrans("άέήίόύώё", "αεηιουωе", "\u0307")
STARRED_WORD = re.compile(r"(?<![\w*])[A-Za-z]++\*[A-Za-z*]*+(?!\w)")
_PLAIN_WORDS = re.compile(r"[A-Za-z]++(?: [A-Za-z]++)*+")
_SIGNS = "@$€#+%"


class Term(NamedTuple):
    """`prefix` and `suffix` are signs that a post must have too, as in "#tag" and "c++"."""

    words: tuple[str, ...]
    gaps: tuple[str, ...]  # before each word
    prefix: str = ""
    suffix: str = ""

    @property
    def text(self) -> str:
        return "".join(gap + word for gap, word in zip(self.gaps, self.words, strict=True))

    @property
    def skeleton(self) -> str:
        return skeleton_of("".join(self.words))


@lru_cache(maxsize=2**16)
def term_of(written: str) -> Term:
    """Take a term apart into words. Disguises are undone, so "a$$" and "ass" are one term.

    >>> term_of("#Z0rblax, go!")
    Term(words=('Zorblax', 'go'), gaps=('', ', '), prefix='#', suffix='')
    """
    if _PLAIN_WORDS.fullmatch(written):  # most terms, and several times as fast
        first, *rest = written.split()
        return Term((first, *rest), ("", *" " * len(rest)))
    text = STARRED_WORD.sub(lambda word: english().find(word[0]) or word[0], plain(written))
    words, gaps = list[str](), [""]
    for is_word, run in groupby(text, lambda character: bool(prototypes_of(character)[0])):
        typed = "".join(run)
        if is_word and not set(SYMBOLS).isdisjoint(typed.rstrip("!")):
            typed = english().find(typed.rstrip("!")) or typed
        if is_word and (word := typed.strip(SYMBOLS)):
            before, _, after = typed.partition(word)
            gaps[-1] += before
            words.append(with_letters_for_digits(in_one_script(word, latin_post=False)))
            gaps.append(after)
        else:
            gaps[-1] += typed
    prefix = gaps[0][len(gaps[0].rstrip(_SIGNS)) :]
    suffix = gaps[-1].removesuffix(gaps[-1].lstrip(_SIGNS))
    return Term(tuple(words), ("", *gaps[1:-1]), prefix, suffix)


def has_wildcard(written: str) -> bool:
    """Whether it has a star that stands for no letter of a known word."""
    return "*" in STARRED_WORD.sub(lambda word: english().find(word[0]) or "*", written)


def plain(text: str) -> str:
    """Remove styling, invisible characters and optional marks."""
    text = unstyled(text)
    return text if text.isascii() else _OPTIONAL.sub("", text).replace("ß", "ss")


def folded(text: str) -> str:
    return text.casefold().translate(_SAME_LETTERS)


def unaccented(letter: str) -> str:
    parts = unicodedata.normalize("NFD", letter)
    return parts[0] if all(map(unicodedata.combining, parts[1:])) else letter


def skeleton_of(text: str) -> str:
    if text.isascii():
        return squeezed(text.translate(_ASCII_PROTOTYPES))
    return squeezed("".join(prototypes_of(character)[0] for character in text))


@lru_cache(maxsize=2**14)
def prototypes_of(character: str) -> tuple[str, str]:
    """Its two prototypes, each "" if it is no letter. A stretch is read with one or the other.

    For the second, symbols and emoji are punctuation, a capital is what it looks like rather than
    what its small letter does, and a digit stands for a Cyrillic letter.
    """
    letter = plain(character)[:1]
    if not letter or character in VOICING_MARKS:
        return "", ""
    if letter in SYMBOLS or is_emoji(letter):
        return _prototype(letter), ""
    if kind_of(character) < DIGIT or kind_of(letter) < DIGIT:
        return "", ""
    second = with_letters_for_digits(f"ж{letter}ж")[1] if letter.isdigit() else letter
    return _prototype(folded(letter)[0]), _prototype(second)


def _prototype(letter: str) -> str:
    twin = look_alike(base := unaccented(letter))
    prototype = folded(twin if len(twin) == 1 else base)[:1] or base
    return prototype.translate(LEET).replace("l", "i")


_ASCII_PROTOTYPES = {code: prototypes_of(chr(code))[0] or None for code in range(128)}
