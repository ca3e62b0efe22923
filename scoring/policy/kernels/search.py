"""One compiled pass finds the stretches that may be terms, so most posts never reach Python."""

from typing import NamedTuple

import numpy as np

from upstander.scoring.kernels.compiled import (
    Codes,
    Flags,
    Indices,
    Keys,
    Kinds,
    between,
    compiled,
    inlined,
)
from upstander.scoring.kernels.keys import MISSING, SEED, extend, mix, place_of

EVERYWHERE = 0  # the section whose rules hold for every post
# A term may start or end at a GAP, on either side of a SEPARATE letter, and before a CAPITAL that
# follows a small LETTER.
UNSEEN, IGNORED, GAP, SEPARATE, LETTER, CAPITAL = range(6)
_MOST_REPEATS = 4  # of a spaced letter or a symbol, which keeps the search linear
_FILTER_BITS = 2**20
_SPACE, _ONE, _TWO = ord(" "), np.uint64(1), np.uint64(2)


class Alphabet(NamedTuple):
    """By code point."""

    roles: Kinds
    shapes: Codes  # two columns, for a character's two readings. 0 is no letter


class Skeletons(NamedTuple):
    """A policy's skeletons, which are numbered."""

    slots: Keys  # a table of them, then of their first words, and then of their other beginnings
    whole_words: int  # how many are of the first two kinds
    fewest_letters: Indices  # of a term that has each
    terms: Kinds  # a `bloom_filter` of them
    phrases: Kinds  # and one of their first words, each with the next word's first letter


class _Parts(NamedTuple):
    """One post, cut into parts: runs of letters with no boundary inside. The first is number 1."""

    places: Indices  # where each letter is
    first: Indices  # each part's first letter
    keys: Keys  # of each part's skeleton, before it is mixed
    is_unsure: Flags  # whether it has a second reading
    is_spaced: Flags  # whether a space comes before it
    goes_on: Flags  # whether the next part may be of the same word


@compiled
def bloom_filter(keys: Keys, sections: Indices) -> Kinds:
    """Rules out most of the keys that a section does not list."""
    bits = np.zeros(_FILTER_BITS // 8, np.uint8)
    for place in range(len(keys)):
        bit = _bit(keys[place], sections[place])
        bits[bit >> 3] |= 1 << (bit & 7)
    return bits


@compiled
def search(
    codes: Codes, bounds: Indices, sections: Indices, alphabet: Alphabet, skeletons: Skeletons
) -> tuple[Indices, bool]:
    """Rows of post, start, end and skeleton, and whether the alphabet had every character."""
    room = max(bounds[1:] - bounds[:-1]) + 2
    numbers, flags = np.zeros((3, room), np.int64), np.zeros((3, room), np.bool_)
    parts = _Parts(numbers[0], numbers[1], np.zeros(room, np.uint64), flags[0], flags[1], flags[2])
    places, first, _, is_unsure, _, goes_on = parts
    slots, whole_words, fewest_letters, terms, _ = skeletons
    starts, shapes = numbers[2], alphabet.shapes
    found, is_complete = [0][:0], True
    for post in range(len(sections)):
        count, is_known = _cut(codes, bounds[post], bounds[post + 1], alphabet, parts)
        is_complete &= is_known
        for n in range(_screen(codes, shapes, parts, count, skeletons, sections[post], starts)):
            start = starts[n]
            for reading in range(2):
                key, last, repeats, differs = SEED, np.uint32(0), 0, False
                for part in between(start, count + 1):
                    before, shape, end = key, last, first[part + _ONE]
                    for letter in between(first[part], end):
                        shape = shapes[codes[np.uint64(places[letter])], reading]
                        key = extend(key, shape) if (shape != last) & (shape != 0) else key
                        last = shape if shape else last
                    differs |= is_unsure[part]
                    repeats = repeats + 1 if key == before else 0
                    skeleton = place_of(slots, mix(key))
                    if skeleton == MISSING or repeats > _MOST_REPEATS:
                        break
                    is_new = shape != 0 and (differs or not reading)
                    is_listed = _may_list(terms, mix(key), sections[post])
                    if (
                        (is_new & is_listed)
                        and skeleton < len(fewest_letters)
                        and end - first[start] >= fewest_letters[skeleton]
                    ):
                        found.append(post)
                        found.append(places[first[start]] - bounds[post])
                        found.append(places[end - 1] + 1 - bounds[post])
                        found.append(skeleton)
                    if skeleton >= whole_words and not goes_on[part]:
                        break
                if not differs:
                    break
    return np.array(found, np.int64).reshape(-1, 4), is_complete


@inlined
def _cut(codes: Codes, start: int, end: int, alphabet: Alphabet, parts: _Parts) -> tuple[int, bool]:
    """The number of parts. No branch depends on the text, as the processor can't predict one."""
    (roles, shapes), (places, first, keys, is_unsure, is_spaced, _) = alphabet, parts
    letters, count, previous, is_known = np.uint64(0), np.uint64(0), np.uint8(GAP), True
    key, last, unsure, spaced = SEED, np.uint32(0), False, False
    for at in between(start, end):
        code = codes[at]
        role, shape = roles[code], shapes[code, 0]
        is_known &= role != UNSEEN
        is_letter, is_hump = role > GAP, (previous == LETTER) & (role == CAPITAL)
        is_new = is_letter & ((min(previous, role) < LETTER) | is_hump)
        spaced |= code == _SPACE
        places[letters], first[count + _ONE], is_spaced[count + _ONE] = at, letters, spaced
        count, letters = count + np.uint64(is_new), letters + np.uint64(is_letter)
        key = SEED if is_new else key
        key = extend(key, shape) if is_new | (is_letter & (shape != last)) else key
        unsure = (unsure & (not is_new)) | (shape != shapes[code, 1])
        keys[count], is_unsure[count] = key, unsure
        last, spaced = shape if is_letter else last, spaced & (not is_letter)
        previous = previous if role == IGNORED else role
    # The line end after the post stands for one more part, into which no word goes on.
    places[letters], first[count + _ONE], first[count + _TWO] = end - 1, letters, letters + _TWO
    is_spaced[count + _ONE] = True
    return int(np.int64(count)), is_known


@inlined
def _screen(
    codes: Codes,
    shapes: Codes,
    parts: _Parts,
    count: int,
    skeletons: Skeletons,
    section: int,
    starts: Indices,
) -> int:
    """List in `starts` the few parts at which a term may start, and give their number."""
    places, first, keys, is_unsure, is_spaced, goes_on = parts
    terms, phrases, listed = skeletons.terms, skeletons.phrases, np.uint64(0)
    for part in between(1, count + 1):
        # Inside a word, a space may come only between single letters.
        goes_on[part] = (not is_spaced[part + _ONE]) | (first[part + _TWO] - first[part] == 2)
        following = codes[np.uint64(places[np.uint64(first[part + _ONE])])]
        shape = shapes[following, 0]
        starts[listed] = part
        listed += np.uint64(
            _may_list(terms, mix(keys[part]), section)
            | _may_list(phrases, mix(extend(keys[part], shape)), section)
            | goes_on[part]
            | is_unsure[part]
            | (shape != shapes[following, 1])
        )
    return int(np.int64(listed))


@inlined
def _may_list(bits: Kinds, key: np.uint64, section: int) -> bool:
    shared, own = _bit(key, EVERYWHERE), _bit(key, section)
    return bool((bits[shared >> 3] >> (shared & 7) | bits[own >> 3] >> (own & 7)) & 1)


@inlined
def _bit(key: np.uint64, section: int) -> int:
    return (int(np.int64(key)) + section) & (_FILTER_BITS - 1)
