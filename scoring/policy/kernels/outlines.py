"""Rules out most words by their outlines, which take less work than their skeletons.

A word's outline is its first shape and the set of all its shapes, so no repeat changes it.
"""

import numpy as np

from upstander.text.kernels.compiled import Codes, Indices, Keys, compiled, inlined
from upstander.text.kernels.keys import SEED, extend

EVERYWHERE = 0  # the section whose rules hold for every post
# The Bloom filters hold the terms' skeletons; their outlines, with each length that they may have;
# and the outlines of their first words and of all their beginnings, each with its next shape and
# with ANY_SHAPE.
SKELETONS, OUTLINES, FIRST_WORDS, BEGINNINGS = range(4)
ANY_SHAPE = np.uint32(0)
# A character's marks are the `mark_of` its shape, and these.
UNSURE, SPACE = np.uint64(2**32), np.uint64(2**33)  # it has a second reading; it is a space
_BLOCK_BITS = 14  # a filter's blocks have 64 bits, and a look-up reads only one
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # the top bits of a product with it are well mixed
_ONE = np.uint64(1)
_LONG = 8  # letters; greater lengths count as this one
_BLANK, _NEWLINE = map(ord, " \n")


@inlined
def mark_of(shape: np.uint32) -> np.uint64:
    return _ONE << np.uint64(shape % 32)


@inlined
def outline_of(first_shape: np.uint32, marks: np.uint64) -> np.uint64:
    return extend(extend(SEED, first_shape), np.uint32(marks & (UNSURE - _ONE)))


@inlined
def with_length(outline: np.uint64, letters: int) -> np.uint64:
    return extend(outline, np.uint64(min(letters, _LONG)))


@compiled
def filters_of(shapes: Codes, bounds: Indices, sections: Indices, fewest_letters: Indices) -> Keys:
    """Of terms that are each a line, with a space between the skeletons of their words."""
    filters = np.zeros((BEGINNINGS + 1, 2**_BLOCK_BITS), np.uint64)
    for term in range(len(sections)):
        section, key, marks, last = sections[term], SEED, np.uint64(0), ANY_SHAPE
        for at in range(bounds[term], bounds[term + 1] - 1):
            shape, after = shapes[at], shapes[at + 1]
            if shape == _BLANK:
                continue
            key = key if shape == last else extend(key, shape)
            marks, last = marks | mark_of(shape), shape
            outline = outline_of(shapes[bounds[term]], marks)
            _add(filters, BEGINNINGS, extend(outline, ANY_SHAPE), section)
            if after == _NEWLINE:
                _add(filters, SKELETONS, key, section)
                for letters in range(min(fewest_letters[term], _LONG), _LONG + 1):
                    _add(filters, OUTLINES, with_length(outline, letters), section)
            elif after == _BLANK:
                _add(filters, BEGINNINGS, extend(outline, shapes[at + 2]), section)
                _add(filters, FIRST_WORDS, extend(outline, shapes[at + 2]), section)
                _add(filters, FIRST_WORDS, extend(outline, ANY_SHAPE), section)
            else:
                _add(filters, BEGINNINGS, extend(outline, after), section)
    return filters


@inlined
def may_list(filters: Keys, kind: int, key: np.uint64, section: int) -> bool:
    """False for most of the keys that are listed neither for a section nor for every post."""
    unset = ~filters[np.uint64(kind), _block(key)]
    return bool((unset & _bits(key, EVERYWHERE) == 0) | (unset & _bits(key, section) == 0))


@inlined
def _add(filters: Keys, kind: int, key: np.uint64, section: int) -> None:
    filters[kind, _block(key)] |= _bits(key, section)


@inlined
def _block(key: np.uint64) -> np.uint64:
    return key * _SCATTER >> np.uint64(64 - _BLOCK_BITS)


@inlined
def _bits(key: np.uint64, section: int) -> np.uint64:
    """Two of a block's."""
    chosen, last = (
        (key + np.uint64(section)) * _SCATTER >> np.uint64(52 - _BLOCK_BITS),
        np.uint64(63),
    )
    return _ONE << (chosen & last) | _ONE << (chosen >> np.uint64(6) & last)
