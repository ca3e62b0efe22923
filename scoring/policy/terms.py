"""A policy's terms, as words and as skeletons, and an index that finds those in posts.

Two words are taken from Unicode's standard on confusable characters, UTS 39. Characters that can
pass for each other share a *prototype*. A text's *skeleton* is its prototypes, here without gaps
or repeats, so no disguise changes it.

>>> skeleton_of("Kill"), skeleton_of("k 1 | |")
('ki', 'ki')
"""

import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import regex

from upstander.schemas.policy import Policy
from upstander.text.characters import DIGIT, is_emoji, kind_of, look_alike, unstyled
from upstander.text.disguises.dictionary import LEET, Dictionary, english, squeezed
from upstander.text.disguises.unmasker import in_one_script, with_letters_for_digits
from upstander.text.kernels.arrays import Codes, Flags, Indices, Keys, Kinds
from upstander.text.kernels.keys import MISSING, SEED, extend, mix, place_of, word_slots
from upstander.text.kernels.loops import between, compiled, inlined
from upstander.text.normalising.edits import Changes, Edit, apply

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
_STARRED_WORD = re.compile(r"(?<![\w*])[A-Za-z]++\*[A-Za-z*]*+(?!\w)")
_LIGATURE = re.compile("[ﬀ-ﬆ]")
_SHORTENED = re.compile(f"{_STARRED_WORD.pattern}|{_LIGATURE.pattern}")
_PLAIN_WORDS = re.compile(r"[A-Za-z]++(?: [A-Za-z]++)*+")
_SIGNS = "@$€#+%"

EVERYWHERE = 0  # the section whose rules hold for every post
# The roles of characters. A term may start or end at a GAP, on either side of a SEPARATE letter,
# and before a CAPITAL that follows a small LETTER.
_UNSEEN, _IGNORED, _GAP, _SEPARATE, _LETTER, _CAPITAL = range(6)
# By code point, and filled as characters are met: all of Unicode would take many seconds.
_ROLES = np.zeros(sys.maxunicode + 1, np.uint8)
_PROTOTYPES = np.zeros((sys.maxunicode + 1, 2), np.uint32)  # 0 is no letter
_MOST_REPEATS = 4  # of a spaced letter or a symbol, which keeps the search linear
_SPACE = ord(" ")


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
    text = _STARRED_WORD.sub(lambda word: english().find(word[0]) or word[0], plain(written))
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
    return "*" in _STARRED_WORD.sub(lambda word: english().find(word[0]) or "*", written)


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


@dataclass(frozen=True, eq=False, slots=True)
class Listed:
    """A term on one of a policy's lists. Sections are numbered as in `Policy.sections`."""

    written: str
    term: Term
    blocks: bool
    section: int


class _Table(NamedTuple):
    """A policy's skeletons, which are numbered, as the search reads them."""

    slots: Keys  # a table of them, then of their first words, and then of their other beginnings
    whole_words: int  # how many are of the first two kinds
    fewest_letters: Indices  # of a term that has each
    sections: Indices  # the one that lists each, or EVERYWHERE if several do


class TermIndex:
    """A policy's terms, by their skeletons."""

    def __init__(self, policy: Policy) -> None:
        by_skeleton: dict[str, list[Listed]] = defaultdict(list)
        for number, section in enumerate(policy.sections.values()):
            for terms, blocks in ((section.allow, False), (section.block, True)):
                for written in sorted(set(terms)):
                    if (term := term_of(written)).words:
                        by_skeleton[term.skeleton].append(Listed(written, term, blocks, number))
        self._listed: dict[tuple[int, int], list[Listed]] = {}
        words: set[str] = set()
        for skeleton, alike in enumerate(by_skeleton.values()):
            for listed in alike:
                self._listed.setdefault((skeleton, listed.section), []).append(listed)
                words.update(word.lower() for word in listed.term.words if word.isascii())
        self._words = Dictionary(sorted(words))
        self._table = _table_of(by_skeleton)

    def spell_out(self, texts: list[str]) -> Changes:
        """Spell out, in place, starred words and ligatures, where a character is not one letter."""
        shortened = [
            post
            for post, text in enumerate(texts)
            if "*" in text or (not text.isascii() and _LIGATURE.search(text))
        ]
        return apply(self._spellings, texts, shortened)

    def _spellings(self, text: str) -> Iterator[Edit]:
        for found in _SHORTENED.finditer(text):
            if _LIGATURE.match(found[0]):
                yield *found.span(), plain(found[0])
            elif word := english().find(found[0]) or self._words.find(found[0]):
                yield *found.span(), word

    def candidates(self, codes: Codes, bounds: Indices, sections: Indices) -> Indices:
        """Rows of post, start, end and skeleton, for the stretches that may be terms."""
        found, is_complete = _search(codes, bounds, sections, _ROLES, _PROTOTYPES, self._table)
        if is_complete:
            return found
        for code in np.unique(codes[_ROLES.take(codes) == _UNSEEN]).tolist():
            _PROTOTYPES[code] = [ord(prototype or "\0") for prototype in prototypes_of(chr(code))]
            _ROLES[code] = _role_of(chr(code))  # last, as another thread may be reading
        return self.candidates(codes, bounds, sections)

    def terms(self, skeleton: int, section: int) -> Sequence[Listed]:
        """Those with this skeleton that hold in a section."""
        shared = self._listed.get((skeleton, EVERYWHERE), [])
        local = self._listed.get((skeleton, section), shared)
        return shared if local is shared else local + shared


def _table_of(by_skeleton: Mapping[str, Sequence[Listed]]) -> _Table:
    first_words, fewest_letters, sections = list[str](), list[int](), list[int]()
    for alike in by_skeleton.values():
        terms = [listed.term.words for listed in alike]
        first_words += (skeleton_of(start) for words in terms for start in accumulate(words[:-1]))
        fewest_letters.append(min(len("".join(words).replace("ss", "ß")) for words in terms))
        sections.append(alike[0].section if alike[0].section == alike[-1].section else EVERYWHERE)
    whole_words = dict.fromkeys([*by_skeleton, *first_words])
    beginnings = {skeleton[:end] for skeleton in by_skeleton for end in range(1, len(skeleton))}
    return _Table(
        word_slots([*whole_words, *beginnings - whole_words.keys()]),
        len(whole_words),
        np.array(fewest_letters, np.int64),
        np.array(sections, np.int64),
    )


def _role_of(character: str) -> int:
    first, second = prototypes_of(character)
    if not first:
        is_ignored = not plain(character) or character in VOICING_MARKS
        return _IGNORED if is_ignored and character != ZERO_WIDTH_SPACE else _GAP
    if not second or UNSPACED.match(character):
        return _SEPARATE
    return _CAPITAL if character.isupper() else _LETTER


@compiled
def _search(
    codes: Codes, bounds: Indices, sections: Indices, roles: Kinds, prototypes: Codes, table: _Table
) -> tuple[Indices, bool]:
    """The candidates, and whether `roles` had every character.

    From each part of a post, it reads on for as long as it has the beginning of a skeleton.
    """
    room = max(bounds[1:] - bounds[:-1]) + 2
    places = np.zeros(room, np.int64)  # where each letter of a post is
    first = np.zeros(room, np.int64)  # each part's first letter
    spaced = np.zeros(room, np.bool_)  # whether a space comes before the next part
    slots, whole_words, fewest_letters, listed_in = table
    found, is_complete = [0][:0], True
    for post in range(len(sections)):
        count, is_known = _cut(codes, bounds[post : post + 2], roles, places, first, spaced)
        is_complete &= is_known
        for start in range(1, count + 1):
            for variant in range(2):  # the second prototypes are tried only where they differ
                key, last, repeats, differs = SEED, np.uint32(0), 0, False
                for part in range(start, count + 1):
                    before, prototype, end = key, last, first[part + 1]
                    for letter in between(first[part], end):
                        code = codes[np.uint64(places[letter])]
                        prototype = prototypes[code, variant]
                        differs |= prototypes[code, 0] != prototypes[code, 1]
                        is_new = (prototype != last) & (prototype != 0)
                        key, last = (extend(key, prototype), prototype) if is_new else (key, last)
                    repeats = repeats + 1 if key == before else 0
                    skeleton = place_of(slots, mix(key))
                    if skeleton == MISSING or repeats > _MOST_REPEATS:
                        break
                    if (
                        skeleton < len(fewest_letters)
                        and (prototype != 0 and (differs or not variant))
                        and listed_in[skeleton] in (EVERYWHERE, sections[post])
                        and end - first[start] >= fewest_letters[skeleton]
                    ):
                        left, right = places[first[start]], places[end - 1] + 1
                        found.extend((post, left - bounds[post], right - bounds[post], skeleton))
                    # Inside a word, a space may come only between single letters.
                    are_singles = first[part + 2] - first[part] == 2
                    if skeleton >= whole_words and spaced[part] and not are_singles:
                        break
                if not differs:
                    break
    return np.array(found, np.int64).reshape(-1, 4), is_complete


@inlined
def _cut(
    codes: Codes, span: Indices, roles: Kinds, places: Indices, first: Indices, spaced: Flags
) -> tuple[int, bool]:
    """Cut a post into parts, and give their number. It has no branches, as they would mispredict.

    A part is a run of letters with no boundary inside. The first is number 1.
    """
    letters, count, previous = np.uint64(0), np.uint64(0), np.uint8(_GAP)
    is_known, has_space = True, False
    for at in between(span[0], span[1]):
        role = roles[codes[at]]
        is_known &= role != _UNSEEN
        is_hump = (previous == _LETTER) & (role == _CAPITAL)
        is_new = (role > _GAP) & ((min(previous, role) < _LETTER) | is_hump)
        places[letters], first[count + np.uint64(1)] = at, letters
        count, letters = count + np.uint64(is_new), letters + np.uint64(role > _GAP)
        spaced[count] = has_space = (has_space > is_new) | (codes[at] == _SPACE)
        previous = previous if role == _IGNORED else role
    return int(np.int64(count)), is_known  # the post's line end has closed its last part
