"""A term is known by a 64-bit key, so a bundle holds no words and scoring builds no strings."""

from collections.abc import Callable, Iterable
from inspect import unwrap

import numpy as np

from upstander.scoring.kernels.compiled import Codes, Indices, Keys, compiled, inlined
from upstander.scoring.kernels.simd import AHEAD, prefetch

SEED = np.uint64(0xCBF29CE484222325)
MISSING = -1
_PRIME = np.uint64(0x100000001B3)
_PLACE_BITS = np.uint64(24)
_PLACE_MASK = np.uint64(2**24 - 1)
_TOP_BITS, _ONE = np.uint64(40), np.uint64(1)
_SPREAD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_MOST_MOVES, _MOST_DOUBLINGS = 1000, 4
_NEWLINE = ord("\n")


@inlined
def extend(key: np.uint64, part: np.unsignedinteger) -> np.uint64:
    """A step of FNV-1a."""
    return (key ^ np.uint64(part)) * _PRIME


@inlined
def mix(key: np.uint64) -> np.uint64:
    """SplitMix64's finish, after which any of the key's bits can choose a slot."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inlined
def _jump(key: np.uint64) -> np.uint64:
    """The bits in which a key's two slots differ. Its top bits decide, since a slot keeps those."""
    return (key >> _PLACE_BITS) * _SPREAD >> _HALF


# The same for whole arrays. Tables are built with these, so that loading a model runs no loop.
_extend_each: Callable[[Keys, Codes], Keys] = unwrap(extend)
mix_each: Callable[[Keys], Keys] = unwrap(mix)
_jump_each: Callable[[Keys], Keys] = unwrap(_jump)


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
    """Finds keys' places by cuckoo hashing: a key is in one of two slots, so no look-up branches.

    A slot packs a key's top bits with its place. A key that is repeated has its first place.
    """

    def __init__(self, keys: Keys) -> None:
        entries = keys & ~_PLACE_MASK | np.arange(1, len(keys) + 1, dtype=np.uint64)
        if (np.diff(np.sort(keys)) == 0).any():
            keys, firsts = np.unique(keys, return_index=True)
            entries = entries[firsts]
        bits = max(2 * len(keys), 2047).bit_length()
        for more in range(_MOST_DOUBLINGS):
            self.slots = np.zeros(1 << bits + more, np.uint64)
            if _fill(self.slots, keys, entries):
                return
        raise ValueError("These keys are not hashes of terms.")

    def find(self, keys: Keys) -> Indices:
        """Each key's place among the table's keys, or MISSING."""
        return places_of(self.slots, keys)


def _fill(slots: Keys, keys: Keys, entries: Keys) -> bool:
    """Entries that lose a slot move to their other one, until all have one. It seldom fails."""
    for _ in range(_MOST_MOVES):
        at = (keys & np.uint64(len(slots) - 1)).view(np.int64)
        evicted = slots[at]
        slots[at] = entries
        entries = np.where(slots[at] == entries, evicted, entries)
        if not len(left := np.flatnonzero(entries)):
            return True
        entries = entries[left]
        keys = keys[left] ^ _jump_each(entries)
    return False


@inlined
def _place_in(slot: np.uint64, key: np.uint64) -> np.uint64:
    """One more than the key's place, or 0 if the slot is not its own. An `if` would mispredict."""
    return slot & (((slot ^ key) >> _PLACE_BITS) - _ONE) >> _TOP_BITS


@inlined
def place_of(slots: Keys, key: np.uint64) -> int:
    mask = np.uint64(len(slots) - 1)
    one, other = slots[key & mask], slots[(key ^ _jump(key)) & mask]
    return int(np.int64(_place_in(one, key) | _place_in(other, key))) - 1


@compiled
def places_of(slots: Keys, keys: Keys) -> Indices:
    places, mask = np.empty(len(keys), np.int64), np.uint64(len(slots) - 1)
    for index in range(len(keys)):
        later = keys[np.uint64(min(index + AHEAD, len(keys) - 1))]
        prefetch(slots, later & mask)
        prefetch(slots, (later ^ _jump(later)) & mask)
        places[index] = place_of(slots, keys[index])
    return places
