"""A term is known by a 64-bit key, so a bundle holds no words and scoring builds no strings."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from upstander.text.kernels import arrays
from upstander.text.kernels.arrays import AHEAD, LANES, Codes, Indices, Keys
from upstander.text.kernels.loops import compiled, inlined

SEED = np.uint64(0xCBF29CE484222325)
MISSING = -1
_PRIME = np.uint64(0x100000001B3)
_PLACE_BITS = np.uint64(24)
_PLACE_MASK = np.uint64(2**24 - 1)
_TOP_BITS, _ONE = np.uint64(40), np.uint64(1)
_HALF, _LOW_HALF = np.uint64(32), np.uint64(2**32 - 1)
_KEYS_IN_A_BUCKET = 3  # on average, so that few are full
_NEWLINE = ord("\n")
# Python hashes whole arrays at once, so that loading a model runs no loop.
_Key = TypeVar("_Key", np.uint64, Keys)


@inlined
def extend(key: _Key, part: np.unsignedinteger | Codes) -> _Key:
    """A step of FNV-1a."""
    return (key ^ np.uint64(part)) * _PRIME


@inlined
def mix(key: _Key) -> _Key:
    """SplitMix64's finish, after which any of the key's bits can choose a slot."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


def word_keys(words: Iterable[str]) -> Keys:
    """The keys that the cleaner gives to words that are already clean."""
    letters = arrays.code_points("\n".join([*words, ""]))
    at = np.append(0, np.flatnonzero(letters == _NEWLINE) + 1)[:-1]
    keys, unfinished = np.full(len(at), SEED), np.arange(len(at))
    while len(unfinished := unfinished[letters[at[unfinished]] != _NEWLINE]):
        keys[unfinished] = extend(keys[unfinished], letters[at[unfinished]])
        at[unfinished] += 1
    return mix(keys)


def distinct_keys(keys: Keys) -> Keys:
    """The distinct keys in order, several times as fast as `np.unique` gives them."""
    keys = np.sort(keys)
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))


class KeyTable:
    """Finds keys' places. A look-up reads one cache line, and seldom branches.

    A key is in the first bucket that had room, from the one that its low half names. A bucket has
    LANES slots, and a slot packs a key's top bits with one more than its place. A key that is
    repeated has its first place.
    """

    def __init__(self, keys: Keys) -> None:
        buckets = len(keys) // _KEYS_IN_A_BUCKET + 1
        self.slots: Keys = arrays.aligned_zeros((buckets, LANES), np.uint64)
        places = np.arange(len(keys), dtype=np.uint64)
        order = np.sort(_bucket_of(self.slots, keys) << _PLACE_BITS | places)
        wanted, order = (order >> _PLACE_BITS).view(np.int64) * LANES, order & _PLACE_MASK
        entries = keys[order.view(np.int64)] & ~_PLACE_MASK | order + _ONE
        # In that order, each takes the slot that it wants, or else the next after the one before.
        ranks, slots = places.view(np.int64), self.slots.reshape(-1)
        taken = np.maximum.accumulate(wanted - ranks) + ranks
        inside = taken.searchsorted(len(slots))
        slots[taken[:inside]] = entries[:inside]
        if inside < len(keys):  # the rest go round to the start
            slots[np.flatnonzero(slots == 0)[: len(keys) - inside]] = entries[inside:]

    def find(self, keys: Keys) -> Indices:
        """Each key's place among the table's keys, or MISSING."""
        return places_of(self.slots, keys)


def word_slots(words: Iterable[str]) -> Keys:
    """A table of these words, as `place_of` reads it."""
    return KeyTable(word_keys(words)).slots


@inlined
def _bucket_of(slots: Keys, key: _Key) -> _Key:
    return (key & _LOW_HALF) * np.uint64(len(slots)) >> _HALF


@inlined
def place_of(slots: Keys, key: np.uint64) -> int:
    bucket = _bucket_of(slots, key)
    while True:
        # Its own slot differs from its top bits by just its place, and any other by more.
        least = arrays.least_difference(slots, bucket, key & ~_PLACE_MASK)
        if not slots[bucket, LANES - 1] or least <= _PLACE_MASK:
            is_found = (least >> _PLACE_BITS) - _ONE >> _TOP_BITS  # a mask, as `if` mispredicts
            return int(np.int64(least & is_found)) - 1
        bucket = (bucket + _ONE) % np.uint64(len(slots))


@compiled
def places_of(slots: Keys, keys: Keys) -> Indices:
    places = np.empty(len(keys), np.int64)
    for index in range(len(keys)):
        later = keys[np.uint64(min(index + AHEAD, len(keys) - 1))]
        arrays.prefetch(slots, _bucket_of(slots, later))
        places[index] = place_of(slots, keys[index])
    return places
