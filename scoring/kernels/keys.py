"""A term is known by a 64-bit key, so a bundle holds no words and scoring builds no strings."""

from collections.abc import Callable, Iterable
from inspect import unwrap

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


# The same for whole arrays. Tables are built with these, so that loading a model runs no loop.
_extend_each: Callable[[Keys, Codes], Keys] = unwrap(extend)
mix_each: Callable[[Keys], Keys] = unwrap(mix)


def word_keys(words: Iterable[str]) -> Keys:
    """The keys that the cleaner gives to words that are already clean."""
    lines = "\n".join([*words, ""]).encode("utf-32-le", "surrogatepass")
    letters = np.frombuffer(lines, np.uint32)
    at = np.append(0, np.flatnonzero(letters == _NEWLINE) + 1)[:-1]
    keys, unfinished = np.full(len(at), SEED), np.arange(len(at))
    while len(unfinished := unfinished[letters[at[unfinished]] != _NEWLINE]):
        keys[unfinished] = _extend_each(keys[unfinished], letters[at[unfinished]])
        at[unfinished] += 1
    return mix_each(keys)


def distinct_keys(keys: Keys) -> Keys:
    """Several times as fast as `np.unique`."""
    keys = np.sort(keys)
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))


class KeyTable:
    """Finds keys' places. A slot packs a key's top bits with its place: one read for a look-up."""

    def __init__(self, keys: Keys) -> None:
        room = max(2 * len(keys), 2047)  # mostly empty, so that a look-up seldom goes on
        self.slots = np.zeros(1 << room.bit_length(), np.uint64)
        _fill(self.slots, keys)

    def find(self, keys: Keys) -> Indices:
        """Each key's place among the table's keys, or MISSING."""
        return _find(self.slots, keys)


def _fill(slots: Keys, keys: Keys) -> None:
    """Each key tries one slot after another. Of those that want a free slot, the first gets it."""
    mask = len(slots) - 1
    # Backwards, because of several values for one index, NumPy keeps the last.
    entries = (keys & ~_PLACE_MASK | np.arange(1, len(keys) + 1, dtype=np.uint64))[::-1]
    wanted = keys.view(np.int64)[::-1] & mask
    while len(entries):
        free = slots[wanted] == 0
        slots[wanted[free]] = entries[free]
        left = slots[wanted] != entries
        entries, wanted = entries[left], (wanted[left] + 1) & mask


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
