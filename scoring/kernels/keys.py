"""A term is known by a 64-bit key, so a bundle holds no words and scoring builds no strings."""

from collections.abc import Iterable

import numpy as np

from upstander.scoring.kernels.compiled import Codes, Indices, Keys, compiled, inlined

SEED = np.uint64(0xCBF29CE484222325)
MISSING = -1
_PRIME = np.uint64(0x100000001B3)
_PLACE_BITS = np.uint64(24)
_PLACE_MASK = np.uint64(2**24 - 1)
_ONE = np.uint64(1)
_NEWLINE = ord("\n")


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
    lines = "\n".join([*words, ""]).encode("utf-32-le", "surrogatepass")
    return _line_keys(np.frombuffer(lines, np.uint32)).copy()


@compiled
def _line_keys(letters: Codes) -> Keys:
    keys, key, count = np.empty(len(letters), np.uint64), SEED, 0
    for letter in letters:
        if letter == _NEWLINE:
            keys[count], key, count = mix(key), SEED, count + 1
        else:
            key = extend(key, letter)
    return keys[:count]


def distinct_keys(keys: Keys) -> Keys:
    """Several times as fast as `np.unique`."""
    keys = np.sort(keys)
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))


class KeyTable:
    """Finds keys' places. A slot packs a key's top bits with its place: one read for a look-up."""

    def __init__(self, keys: Keys) -> None:
        room = max(2 * len(keys), 2047)  # mostly empty, so that a look-up seldom goes on
        self.slots = np.zeros(1 << room.bit_length(), np.uint64)
        _fill(self.slots, np.array(keys))

    def find(self, keys: Keys) -> Indices:
        """Each key's place among the table's keys, or MISSING."""
        return _find(self.slots, keys)


@compiled
def _fill(slots: Keys, keys: Keys) -> None:
    mask = np.uint64(len(slots) - 1)
    for place in range(len(keys)):
        slot = keys[place] & mask
        while slots[slot]:
            slot = (slot + _ONE) & mask
        slots[slot] = (keys[place] & ~_PLACE_MASK) | np.uint64(place + 1)


@inlined
def place_of(slots: Keys, key: np.uint64) -> int:
    mask = np.uint64(len(slots) - 1)
    slot = key & mask
    while slots[slot] and (slots[slot] ^ key) >> _PLACE_BITS:
        slot = (slot + _ONE) & mask
    return int(np.int64(slots[slot] & _PLACE_MASK)) - 1


@compiled
def _find(slots: Keys, keys: Keys) -> Indices:
    places = np.empty(len(keys), np.int64)
    # The first slot settles most keys, and with no branch to wait on, those reads overlap.
    unsettled, count = np.empty(len(keys), np.int64), 0
    for index in range(len(keys)):
        slot = slots[keys[index] & np.uint64(len(slots) - 1)]
        places[index], unsettled[count] = np.int64(slot & _PLACE_MASK) - 1, index
        count += (slot != 0) & ((slot ^ keys[index]) >> _PLACE_BITS != 0)
    for index in unsettled[:count]:
        places[index] = place_of(slots, keys[index])
    return places
