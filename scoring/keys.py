"""A term is known by a 64-bit key, so a bundle holds no words and scoring builds no strings."""

from collections.abc import Iterable

import numpy as np

from scoring.compiled import Indices, Keys, compiled

SEED = np.uint64(0xCBF29CE484222325)
MISSING = -1
_PRIME = np.uint64(0x100000001B3)
_PLACE_BITS = np.uint64(24)
_PLACE_MASK = np.uint64(2**24 - 1)
_ONE = np.uint64(1)


@compiled
def extend(key: np.uint64, part: np.unsignedinteger) -> np.uint64:
    """A step of FNV-1a."""
    return (key ^ np.uint64(part)) * _PRIME


@compiled
def mix(key: np.uint64) -> np.uint64:
    """SplitMix64's finish, after which any of the key's bits can choose a slot."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


def word_keys(words: Iterable[str]) -> Keys:
    """The keys that the cleaner gives to words that are already clean."""
    keys = []
    for word in words:
        key = SEED
        for letter in word:
            key = np.uint64(extend(key, np.uint32(ord(letter))))
        keys.append(mix(key))
    return np.array(keys, np.uint64)


class KeyTable:
    """Finds keys' places. A slot packs a key's top bits with its place: one read for a look-up."""

    def __init__(self, keys: Keys) -> None:
        self._slots = np.zeros(1 << (2 * len(keys) + 1).bit_length(), np.uint64)
        _fill(self._slots, np.array(keys))

    def find(self, keys: Keys) -> Indices:
        """Each key's place among the table's keys, or MISSING."""
        return _find(self._slots, keys)


@compiled
def _fill(slots: Keys, keys: Keys) -> None:
    mask = np.uint64(len(slots) - 1)
    for place in range(len(keys)):
        slot = keys[place] & mask
        while slots[slot]:
            slot = (slot + _ONE) & mask
        slots[slot] = (keys[place] & ~_PLACE_MASK) | np.uint64(place + 1)


@compiled
def _find(slots: Keys, keys: Keys) -> Indices:
    places = np.empty(len(keys), np.int64)
    mask = np.uint64(len(slots) - 1)
    for index in range(len(keys)):
        slot = keys[index] & mask
        while slots[slot] and (slots[slot] ^ keys[index]) >> _PLACE_BITS:
            slot = (slot + _ONE) & mask
        places[index] = np.int64(slots[slot] & _PLACE_MASK) - 1
    return places
