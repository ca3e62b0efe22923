"""Finds the stretches of posts that have the skeleton of a term, in one compiled pass."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from upstander.schemas.policy import Policy
from upstander.scoring.policy.terms import (
    UNSPACED,
    VOICING_MARKS,
    ZERO_WIDTH_SPACE,
    Term,
    plain,
    prototypes_of,
    skeleton_of,
    term_of,
)
from upstander.text.disguises.dictionary import Dictionary
from upstander.text.kernels.arrays import Codes, Flags, Indices, Keys, Kinds
from upstander.text.kernels.keys import MISSING, SEED, KeyTable, extend, mix, place_of, word_keys
from upstander.text.kernels.loops import between, compiled, inlined

EVERYWHERE = 0  # the section whose rules hold for every post
# The roles of characters. A term may start or end at a GAP, on either side of a SEPARATE letter,
# and before a CAPITAL that follows a small LETTER.
_UNSEEN, _IGNORED, _GAP, _SEPARATE, _LETTER, _CAPITAL = range(6)
# By code point, and filled as characters are met: all of Unicode would take many seconds.
_ROLES = np.zeros(sys.maxunicode + 1, np.uint8)
_PROTOTYPES = np.zeros((sys.maxunicode + 1, 2), np.uint32)  # 0 is no letter
_MOST_REPEATS = 4  # of a spaced letter or a symbol, which keeps the search linear
_SPACE = ord(" ")


@dataclass(frozen=True, eq=False, slots=True)
class Listed:
    """A term on one of a policy's lists. Sections are numbered as in `Policy.sections`."""

    written: str
    term: Term
    blocks: bool
    section: int


class _Skeletons(NamedTuple):
    """A policy's skeletons, which are numbered, as the search reads them."""

    slots: Keys  # a table of them, then of their first words, and then of their other beginnings
    whole_words: int  # how many are of the first two kinds
    fewest_letters: Indices  # of a term that has each
    sections: Indices  # the one that lists each, or EVERYWHERE if several do


class _Parts(NamedTuple):
    """One post, cut into parts: runs of letters with no boundary inside. The first is number 1."""

    places: Indices  # where each letter is
    first: Indices  # each part's first letter
    spaced: Flags  # whether a space comes before the next part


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
        self.words = Dictionary(sorted(words))
        self._skeletons = _skeletons(by_skeleton)

    def candidates(self, codes: Codes, bounds: Indices, sections: Indices) -> Indices:
        """Rows of post, start, end and skeleton, for the stretches that may be terms."""
        found, is_complete = _search(codes, bounds, sections, _ROLES, _PROTOTYPES, self._skeletons)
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


def _skeletons(by_skeleton: Mapping[str, Sequence[Listed]]) -> _Skeletons:
    first_words, fewest_letters, sections = list[str](), list[int](), list[int]()
    for alike in by_skeleton.values():
        terms = [listed.term.words for listed in alike]
        first_words += (skeleton_of(start) for words in terms for start in accumulate(words[:-1]))
        fewest_letters.append(min(len("".join(words).replace("ss", "ß")) for words in terms))
        sections.append(alike[0].section if alike[0].section == alike[-1].section else EVERYWHERE)
    whole_words = dict.fromkeys([*by_skeleton, *first_words])
    beginnings = {skeleton[:end] for skeleton in by_skeleton for end in range(1, len(skeleton))}
    return _Skeletons(
        KeyTable(word_keys([*whole_words, *beginnings - whole_words.keys()])).slots,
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
    codes: Codes,
    bounds: Indices,
    sections: Indices,
    roles: Kinds,
    prototypes: Codes,
    skeletons: _Skeletons,
) -> tuple[Indices, bool]:
    """The candidates, and whether `roles` had every character.

    From each part of a post, it reads on for as long as it has the beginning of a skeleton.
    """
    room = max(bounds[1:] - bounds[:-1]) + 2
    parts = _Parts(np.zeros(room, np.int64), np.zeros(room, np.int64), np.zeros(room, np.bool_))
    places, first, spaced = parts
    slots, whole_words, fewest_letters, listed_in = skeletons
    found, is_complete = [0][:0], True
    for post in range(len(sections)):
        count, is_known = _cut(codes, bounds[post], bounds[post + 1], roles, parts)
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
def _cut(codes: Codes, start: int, end: int, roles: Kinds, parts: _Parts) -> tuple[int, bool]:
    """Fill `parts`, and give their number. It has no branches, since they would mispredict."""
    places, first, spaced = parts
    letters, count, previous = np.uint64(0), np.uint64(0), np.uint8(_GAP)
    is_known, has_space = True, False
    for at in between(start, end):
        role = roles[codes[at]]
        is_known &= role != _UNSEEN
        is_hump = (previous == _LETTER) & (role == _CAPITAL)
        is_new = (role > _GAP) & ((min(previous, role) < _LETTER) | is_hump)
        places[letters], first[count + np.uint64(1)] = at, letters
        count, letters = count + np.uint64(is_new), letters + np.uint64(role > _GAP)
        spaced[count] = has_space = (has_space > is_new) | (codes[at] == _SPACE)
        previous = previous if role == _IGNORED else role
    return int(np.int64(count)), is_known  # the post's line end has closed its last part
