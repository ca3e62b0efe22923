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
from upstander.scoring.kernels.compiled import Codes, Floats, Keys, Kinds, between, inlined
from upstander.scoring.kernels.keys import MISSING, KeyTable, mix, mix_each, place_of

MODEL_FILE = Path(__file__).with_name("model.npz")

# A profile is a language in one script. Those of "und" stand for every language that has none.
JUDGED = "en es pt fr de it nl pl tr ru uk el ar hi hi-Latn id id-MY vi zh ja ko"
_OTHERS = "bg bn ca cs da fa fi he hu is lt lv mk no ro sh sk sl sv ta th tl ur"
_WITHOUT_CORPUS = "af az be gl ha kk mn mr ne so sq sw uz yo"  # known only by their commonest words
_UNKNOWN = "und-Latn und-Cyrl und-Arab und-Deva"
PROFILES = tuple(f"{JUDGED} {_OTHERS} {_WITHOUT_CORPUS} {_UNKNOWN}".split())
ENGLISH, WIDTH = 0, len(PROFILES)
FIRST_OTHER, FIRST_UNKNOWN = len(JUDGED.split()), WIDTH - len(_UNKNOWN.split())
PROFILE_CODES = (*(profile.partition("-")[0] for profile in PROFILES), NO_WORDS)
CODES = tuple(sorted(set(PROFILE_CODES)))

STEP = np.float32(0.5)  # costs are stored as multiples of this
MAX_LOAN_COST = np.float32(8)  # the most that it costs a language to use another's word
ONLY_ENGLISH = -4  # the log odds of a common English word that is rare in every other language
FOREIGN_INSULT = 100  # the log odds of a word that alone keeps a post from being all English
EDGE = ord(" ")  # stands before a word's first letter and after its last
LETTER_BITS, BLOCK_BITS = 21, 7
BLOCK = 1 << 62  # marks the n-gram that stands for any rare letter of a Unicode block
_PAIR = (1 << 2 * LETTER_BITS) - 1
_TRIPLE = (1 << 3 * LETTER_BITS) - 1
_HALF = np.uint64(32)


class LanguageModel(NamedTuple):
    word_slots: Keys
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
        return words, LanguageModel(
            words.slots,
            stored["log_odds"],
            first,
            stored["profiles"],
            stored["costs"],
            KeyTable(grams).slots,
            np.ascontiguousarray(stored["gram_costs"].T),
            stored["unlisted"],
            stored["rarest"],
        )


@inlined
def word_costs(
    model: LanguageModel, place: int, letters: Codes, start: int, end: int, out: Floats
) -> None:
    """Write the word's cost in each profile. `place` is its place among the listed words."""
    slots, gram_costs = model.gram_slots, model.gram_costs
    for profile in range(WIDTH):
        out[profile] = model.unlisted[profile]
    gram = EDGE << LETTER_BITS | EDGE
    for at in range(start, end + 1):
        letter = int(np.int64(letters[at])) if at < end else EDGE
        gram = (gram << LETTER_BITS | letter) & _TRIPLE
        for known in (gram, gram & _PAIR, letter, BLOCK | letter >> BLOCK_BITS):
            row = place_of(slots, mix(np.uint64(known)))
            if row != MISSING:
                break
        for profile in range(WIDTH):
            out[profile] += STEP * np.float32(gram_costs[row, profile])
    for profile in range(WIDTH):
        out[profile] = max(out[profile], model.rarest[profile])
    if place != MISSING:
        for listing in between(model.first[place], model.first[place + 1]):
            out[model.profiles[listing]] = STEP * np.float32(model.costs[listing])
