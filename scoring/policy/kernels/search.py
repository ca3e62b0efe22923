"""One compiled pass finds the stretches that may be terms, so most posts never reach Python."""

from typing import NamedTuple

import numpy as np

from upstander.scoring.policy.kernels.outlines import (
    ANY_SHAPE,
    BEGINNINGS,
    FIRST_WORDS,
    OUTLINES,
    SKELETONS,
    SPACE,
    UNSURE,
    may_list,
    outline_of,
    with_length,
)
from upstander.text.kernels.compiled import (
    Codes,
    Flags,
    Indices,
    Keys,
    Kinds,
    between,
    compiled,
    inlined,
)
from upstander.text.kernels.keys import MISSING, SEED, extend, mix, place_of

# A term may start or end at a GAP, on either side of a SEPARATE letter, and before a CAPITAL that
# follows a small LETTER.
UNSEEN, IGNORED, GAP, SEPARATE, LETTER, CAPITAL = range(6)
_MOST_REPEATS = 4  # of a spaced letter or a symbol, which keeps the search linear
_ONE, _TWO = np.uint64(1), np.uint64(2)
INNOCENT_SLOTS = 2**14
# A row for the role of the character before, and a column for a character's own.
_STARTS_PART = np.array(
    [
        [
            role > GAP and (min(before, role) < LETTER or (before, role) == (LETTER, CAPITAL))
            for role in range(8)
        ]
        for before in range(8)
    ],
    np.uint8,
)


class Alphabet(NamedTuple):
    """By code point."""

    roles: Kinds
    shapes: Codes  # two columns, for a character's two readings. 0 is no letter
    marks: Keys


class Skeletons(NamedTuple):
    """A policy's skeletons, which are numbered."""

    slots: Keys  # a table of them, then of their first words, and then of their other beginnings
    whole_words: int  # how many are of the first two kinds
    fewest_letters: Indices  # of a term that has each
    filters: Keys
    innocent: Indices  # the keys of stretches that proved to spell no term, each in its own slot


class _Parts(NamedTuple):
    """One post, cut into parts: runs of letters with no boundary inside. The first is number 1."""

    places: Indices  # where each letter is
    first: Indices  # each part's first letter
    marks: Keys  # of all its characters, and of the gap after it
    goes_on: Flags  # whether the next part may be of the same word


@compiled
def search(
    codes: Codes, bounds: Indices, sections: Indices, alphabet: Alphabet, skeletons: Skeletons
) -> tuple[Indices, bool]:
    """Rows of post, start, end, skeleton and key, and whether the alphabet had every character."""
    room = max(bounds[1:] - bounds[:-1]) + 2
    numbers = np.zeros((3, room), np.int64)
    parts = _Parts(numbers[0], numbers[1], np.zeros(room, np.uint64), np.zeros(room, np.bool_))
    places, first, marks, goes_on = parts
    slots, whole_words, fewest_letters, filters, innocent = skeletons
    starts, shapes = numbers[2], alphabet.shapes
    found, is_complete = [0][:0], True
    for post in range(len(sections)):
        count, is_known = _cut(codes, bounds[post], bounds[post + 1], alphabet, parts)
        is_complete &= is_known
        for n in range(_screen(codes, shapes, parts, count, filters, sections[post], starts)):
            start = starts[n]
            for reading in range(2):
                key, last, repeats, differs = SEED, np.uint32(0), 0, False
                for part in between(start, count + 1):
                    before, shape, end = key, last, first[part + _ONE]
                    for letter in between(first[part], end):
                        shape = shapes[codes[np.uint64(places[letter])], reading]
                        key = extend(key, shape) if (shape != last) & (shape != 0) else key
                        last = shape if shape else last
                    differs |= bool(marks[part] & UNSURE)
                    repeats = repeats + 1 if key == before else 0
                    skeleton = place_of(slots, mix(key))
                    if skeleton == MISSING or repeats > _MOST_REPEATS:
                        break
                    is_new = shape != 0 and (differs or not reading)
                    is_listed = may_list(filters, SKELETONS, key, sections[post])
                    if (
                        (is_new & is_listed)
                        and skeleton < len(fewest_letters)
                        and end - first[start] >= fewest_letters[skeleton]
                    ):
                        left, right = places[first[start]], places[end - 1] + 1
                        typed = _key_of(codes, left, right, key)
                        if innocent[typed % INNOCENT_SLOTS] != typed:
                            found.append(post)
                            found.append(left - bounds[post])
                            found.append(right - bounds[post])
                            found.append(skeleton)
                            found.append(typed)
                    if skeleton >= whole_words and not goes_on[part]:
                        break
                if not differs:
                    break
    return np.array(found, np.int64).reshape(-1, 5), is_complete


@inlined
def _cut(codes: Codes, start: int, end: int, alphabet: Alphabet, parts: _Parts) -> tuple[int, bool]:
    """The number of parts. No branch depends on the text, as the processor can't predict one."""
    (roles, _, marks_by_code), (places, first, marks, _) = alphabet, parts
    letters, count, own = np.uint64(0), np.uint64(0), np.uint64(0)
    previous, is_known = np.uint8(GAP), True
    for at in between(start, end):
        code = codes[at]
        role = roles[code]
        is_known &= role != UNSEEN
        is_new = np.uint64(_STARTS_PART[previous, role])
        places[letters], first[count + _ONE] = at, letters
        count, letters = count + is_new, letters + np.uint64(role > GAP)
        marks[count] = own = own * (_ONE - is_new) | marks_by_code[code]
        previous = previous if role == IGNORED else role
    # The line end after the post stands for one more part, into which no word goes on.
    places[letters], first[count + _ONE], first[count + _TWO] = end - 1, letters, letters + _TWO
    marks[count] |= SPACE
    return int(np.int64(count)), is_known


@inlined
def _screen(
    codes: Codes,
    shapes: Codes,
    parts: _Parts,
    count: int,
    filters: Keys,
    section: int,
    starts: Indices,
) -> int:
    """List in `starts` the few parts at which a term may start, and give their number."""
    places, first, marks, goes_on = parts
    listed, following = np.uint64(0), codes[places[0]]
    for part in between(1, count + 1):
        end, letters = np.uint64(first[part + _ONE]), first[part + _ONE] - first[part]
        opening, following = following, codes[np.uint64(places[end])]
        closing = codes[np.uint64(places[end - _ONE])]
        # Inside a word, a space may come only between single letters.
        goes_on[part] = (marks[part] & SPACE == 0) | (first[part + _TWO] - first[part] == 2)
        shape = shapes[following, 0]
        is_next = (shape == shapes[following, 1]) & (shape != shapes[closing, 0])
        outline = outline_of(shapes[opening, 0], marks[part])
        onward = extend(outline, shape if is_next else ANY_SHAPE)
        starts[listed] = part
        listed += np.uint64(
            may_list(filters, OUTLINES, with_length(outline, letters), section)
            | may_list(filters, BEGINNINGS if goes_on[part] else FIRST_WORDS, onward, section)
            # No term starts at a symbol in the second reading, where it is punctuation.
            | ((marks[part] & UNSURE != 0) & (shapes[opening, 1] != 0))
        )
    return int(np.int64(listed))


@inlined
def _key_of(codes: Codes, start: int, end: int, key: np.uint64) -> int:
    """Of a stretch exactly as it was typed, given its skeleton's."""
    for at in between(start, end):
        key = mix(extend(key, codes[at]))
    return int(np.int64(key >> _ONE))
