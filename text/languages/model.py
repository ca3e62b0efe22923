"""How likely each word is in each language, as `python -m starter.languages` counted it.

A cost is a negative natural logarithm. A listed word costs what its frequency says, and any other
what its letters do, each after the two before it.

The counts in `model.npz` derive from wordfreq (Robyn Speer, CC BY-SA 4.0) and the corpora that
the starter's card credits, and are shared under CC BY-SA 4.0.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.decision import NO_WORDS
from upstander.text.kernels.compiled import (
    Codes,
    Floats,
    Indices,
    Keys,
    Kinds,
    between,
    compiled,
    inlined,
)
from upstander.text.kernels.keys import MISSING, KeyTable, mix, mix_each, place_of, places_of
from upstander.text.kernels.simd import AHEAD, aligned_zeros, prefetch

MODEL_FILE = Path(__file__).with_name("model.npz")

# A profile is a language in one script. Those of "und" stand for every language that has none.
JUDGED = "en es pt fr de it nl pl tr ru uk el ar hi hi-Latn id id-MY vi zh ja ko"
_OTHERS = "bg bn ca cs da fa fi he hu is lt lv mk no ro sh sk sl sv ta th tl ur"
_WITHOUT_CORPUS = "af az be gl ha kk mn mr ne so sq sw uz yo"  # known only by their commonest words
_UNKNOWN = "und-Latn und-Cyrl und-Arab und-Deva"
PROFILES = tuple(f"{JUDGED} {_OTHERS} {_WITHOUT_CORPUS} {_UNKNOWN}".split())
ENGLISH = 0
WIDTH = 64  # profiles, with unused ones to fill the processor's vectors
FIRST_OTHER, FIRST_UNKNOWN = len(JUDGED.split()), len(PROFILES) - len(_UNKNOWN.split())
PROFILE_CODES = (*(profile.partition("-")[0] for profile in PROFILES), NO_WORDS)
CODES = tuple(sorted(set(PROFILE_CODES)))

STEP = np.float32(0.5)  # costs are stored as multiples of this
MAX_LOAN_COST = np.float32(8)  # the most that it costs a language to use another's word
ONLY_ENGLISH = -4  # the log odds of a common English word that is rare in every other language
FOREIGN_INSULT = 100  # the log odds of a word that alone keeps a post from being all English
EDGE = ord(" ")  # stands before a word's first letter and after its last
LETTER_BITS, BLOCK_BITS = 21, 7
BLOCK = 1 << 62  # marks the n-gram that stands for any rare letter of a Unicode block
_LETTER = (1 << LETTER_BITS) - 1
_PAIR = (1 << 2 * LETTER_BITS) - 1
_TRIPLE = (1 << 3 * LETTER_BITS) - 1
_HALF = np.uint64(32)
_UNUSED_COST = 1e6


class LanguageModel(NamedTuple):
    log_odds: NDArray[np.int8]  # that a word is foreign: its English cost less its lowest other
    first: NDArray[np.int32]  # each word's first listing, and then their number
    profiles: Kinds  # of each listing
    costs: Kinds  # of each listing
    gram_slots: Keys
    gram_costs: Kinds  # a row for each n-gram, and a last one for letters that were never seen
    unlisted: Floats  # what it costs in each profile that a word is not listed
    rarest: Floats  # the cost at which each profile's list ends


def fingerprints(keys: Keys) -> Keys:
    """The half of each word's key that is stored."""
    return keys >> _HALF


def table_keys(prints: Keys) -> Keys:
    """Fingerprints as keys of a `KeyTable`, which reads both ends of a key."""
    return prints << _HALF | prints


@cache
def load() -> tuple[KeyTable, LanguageModel]:
    with np.load(MODEL_FILE) as stored:
        gaps = np.ascontiguousarray(stored["gap_bytes"].T).view("<u4").ravel()
        words = KeyTable(table_keys(gaps.cumsum(dtype=np.uint64)))
        first = np.zeros(len(gaps) + 1, np.int32)
        np.cumsum(stored["listings"], out=first[1:])
        grams = mix_each(stored["grams"].cumsum().astype(np.uint64))
        gram_costs = aligned_zeros((len(grams) + 1, WIDTH), np.uint8)
        gram_costs[:, : len(PROFILES)] = stored["gram_costs"].T
        unused = (0, WIDTH - len(PROFILES))
        return words, LanguageModel(
            stored["log_odds"],
            first,
            stored["profiles"],
            stored["costs"],
            KeyTable(grams).slots,
            gram_costs,
            np.pad(stored["unlisted"], unused),
            np.pad(stored["rarest"], unused, constant_values=_UNUSED_COST),
        )


@compiled
def letter_rows(slots: Keys, letters: Codes, spellings: Indices) -> Indices:
    """The row of `gram_costs` for each letter of these words, and for the end of each."""
    count = 0
    for word in range(len(spellings)):
        count += spellings[word, 1] - spellings[word, 0] + 1
    grams, keys, count = np.empty(count, np.int64), np.empty(count, np.uint64), 0
    for word in range(len(spellings)):
        gram, end = EDGE << LETTER_BITS | EDGE, spellings[word, 1]
        for at in range(spellings[word, 0], end + 1):
            letter = int(np.int64(letters[np.uint64(at)])) if at < end else EDGE
            gram = (gram << LETTER_BITS | letter) & _TRIPLE
            grams[count], keys[count], count = gram, mix(np.uint64(gram)), count + 1
    rows = places_of(slots, keys)
    for at in range(count):
        if rows[at] == MISSING:
            letter = grams[at] & _LETTER
            for shorter in (grams[at] & _PAIR, letter, BLOCK | letter >> BLOCK_BITS):
                rows[at] = place_of(slots, mix(np.uint64(shorter)))
                if rows[at] != MISSING:
                    break
    return rows


@inlined
def listings_of(model: LanguageModel, place: int) -> tuple[int, int]:
    """Where a word's listings start and end. One that is MISSING has none."""
    return model.first[max(place, 0)], model.first[place + 1]


@inlined
def word_costs(
    model: LanguageModel,
    listings: tuple[int, int],
    rows: Indices,
    own: tuple[int, int],
    out: Floats,
) -> None:
    """Write a word's cost in each profile, by its listings and its `own` range of `letter_rows`."""
    _, _, profiles, costs, _, gram_costs, unlisted, rarest = model
    for profile in range(WIDTH):
        out[profile] = unlisted[profile]
    for at in range(own[0], own[1]):
        prefetch(gram_costs, rows[min(at + AHEAD, len(rows) - 1)])
        row = rows[at]
        for profile in range(WIDTH):
            out[profile] += STEP * np.float32(gram_costs[row, profile])
    for profile in range(WIDTH):
        out[profile] = max(out[profile], rarest[profile])
    for listing in between(listings[0], listings[1]):
        out[profiles[listing]] = STEP * np.float32(costs[listing])
