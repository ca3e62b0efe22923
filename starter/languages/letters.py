"""How each language is spelt: the cost of a letter after the two before it."""

from unicodedata import category

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from starter.languages.counting import WITHOUT_CORPUS, Shares, own_words, shares_in
from upstander.text.characters import is_latin
from upstander.text.kernels.arrays import Indices, code_points
from upstander.text.languages.identifier import BLOCK, BLOCK_BITS, EDGE, LETTER_BITS, PROFILES, STEP

# An unknown language is taken to be spelt like a pool of the known ones in its script.
_POOLS = {
    "und-Latn": "es fr de it pl tr hi-Latn id vi fi hu is lt lv ro sh sv tl",
    "und-Cyrl": "ru uk bg mk",
    "und-Arab": "ar fa ur",
    "und-Deva": "hi",
}
_KEPT_GRAMS = (3000, 500, 1000)  # each profile's commonest letters, pairs and triples


def letter_arrays(languages: dict[str, Shares]) -> dict[str, NDArray[np.generic]]:
    spellings = _spellings(languages)
    counts = [_gram_counts(spellings[profile]) for profile in PROFILES]
    kept = [
        order.nlargest(size).index
        for orders in counts
        for order, size in zip(orders, _KEPT_GRAMS, strict=True)
    ]
    grams = np.unique(np.concatenate(kept))
    letters = grams[grams >> LETTER_BITS == 0]
    blocks = np.unique(letters[letters > 0x3000] >> BLOCK_BITS)
    last_letters = grams & (1 << LETTER_BITS) - 1
    alphabetic = [code < 0x1F00 and category(chr(code)) in ("Ll", "Lo") for code in last_letters]
    columns = []
    for profile, orders in zip(PROFILES, counts, strict=True):
        chances = np.concatenate([_chances(grams, orders), _block_chances(blocks, orders[0])])
        if profile in _POOLS:  # a letter that no known language uses is a sign of an unknown one
            common = orders[0].index[orders[0] > 100]
            odd = np.flatnonzero(alphabetic & ~np.isin(last_letters, common))
            chances[odd] = np.maximum(chances[odd], np.exp(-6))
        never_seen = 4 if profile == "und-Latn" else 14
        columns.append(np.append(np.minimum(-np.log(chances), 14), never_seen))
    order = np.argsort(keys := np.concatenate([grams, blocks | BLOCK]))
    costs = np.round(np.array(columns)[:, [*order, -1]] / STEP).astype(np.uint8)
    return {"grams": np.diff(keys[order], prepend=0), "gram_costs": np.ascontiguousarray(costs)}


def _spellings(languages: dict[str, Shares]) -> dict[str, list[str]]:
    """The words whose letters are counted for each profile."""
    spellings = {profile: own_words(profile, languages)[:40_000] for profile in languages}
    for profile, members in _POOLS.items():
        spellings[profile] = [word for name in members.split() for word in spellings[name][:5000]]
    for profile, entry in WITHOUT_CORPUS.items():  # too few words to show how the language is spelt
        pool = spellings["und-Latn" if is_latin(spellings[profile][0][0]) else "und-Cyrl"]
        rest = spellings[profile][:5000] if entry["relatives"] else pool[::20]
        spellings[profile] = 10 * list(shares_in({entry["words"]: 1})) + rest
    return spellings


def _gram_counts(words: list[str]) -> list[pd.Series]:
    """How often each letter, pair and triple occurs."""
    codes = code_points("".join(f"  {word} " for word in words)).astype(np.int64)
    pairs = codes[1:-1] << LETTER_BITS | codes[2:]
    triples = codes[:-2] << 2 * LETTER_BITS | pairs
    inside = pairs != EDGE << LETTER_BITS | EDGE
    return [pd.Series(grams[inside]).value_counts() for grams in (codes[2:], pairs, triples)]


def _chances(grams: Indices, orders: list[pd.Series]) -> NDArray[np.float64]:
    """Of each n-gram's last letter after its others, with Witten-Bell smoothing."""
    chances = _block_chances((grams & (1 << LETTER_BITS) - 1) >> BLOCK_BITS, orders[0])
    for length, counts in enumerate(orders, 1):
        ends = grams & (1 << length * LETTER_BITS) - 1
        contexts = counts.groupby(counts.index.to_numpy() >> LETTER_BITS).agg(["sum", "size"])
        seen, kinds = contexts.reindex(ends >> LETTER_BITS, fill_value=0).to_numpy().T
        hits, spare = counts.reindex(ends, fill_value=0).to_numpy(), 3 * kinds + 1
        long_enough = grams >> (length - 1) * LETTER_BITS > 0
        chances = np.where(long_enough, (hits + spare * chances) / (seen + spare), chances)
    return chances


def _block_chances(blocks: Indices, letters: pd.Series) -> NDArray[np.float64]:
    shares = letters.groupby(letters.index.to_numpy() >> BLOCK_BITS).sum() / letters.sum()
    return (shares.reindex(blocks, fill_value=0).to_numpy() + 1e-6) / 2**BLOCK_BITS
