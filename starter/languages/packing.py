"""The listed words and their costs, as the arrays that the model's file holds."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from starter.languages.counting import Shares, list_length, own_words
from upstander.text.characters import is_latin
from upstander.text.kernels.keys import word_keys
from upstander.text.languages.identifier import (
    ENGLISH,
    FOREIGN_INSULT,
    MAX_LOAN_COST,
    ONLY_ENGLISH,
    PROFILES,
    STEP,
    fingerprints,
)

# For each word of an unknown language. Arabic's dialects would otherwise pass for one.
_UNKNOWN_COSTS = {"und-Latn": 0.25, "und-Cyrl": 0.25, "und-Arab": 1.25, "und-Deva": 0.25}


def word_arrays(languages: dict[str, Shares], insults: list[str]) -> dict[str, NDArray[np.generic]]:
    lists = []
    unlisted, rarest = np.zeros((2, len(PROFILES)), np.float32)
    for profile, cost in _UNKNOWN_COSTS.items():
        unlisted[PROFILES.index(profile)] = cost
    for profile, shares in languages.items():
        if not (size := list_length(profile)):
            continue
        column, words = PROFILES.index(profile), own_words(profile, languages)[:size]
        costs = -np.log([shares[word] for word in words])
        rarest[column] = max(costs[-1], 9)
        unlisted[column] = -np.log(max(0.04, 1 - np.exp(-costs).sum()))
        prints, latin = fingerprints(word_keys(words)), [is_latin(max(word)) for word in words]
        lists.append(
            pd.DataFrame({"word": prints, "profile": column, "cost": costs, "latin": latin})
        )
    rows = pd.concat(lists).drop_duplicates(["word", "profile"]).sort_values(["word", "profile"])
    listings = rows.groupby("word").size()
    english, foreign = (
        part.groupby("word").cost.min().reindex(listings.index)
        for part in (rows[rows.profile == ENGLISH], rows[rows.profile != ENGLISH])
    )
    log_odds = (english - foreign).mask(foreign.isna(), -3).fillna(MAX_LOAN_COST)
    log_odds = log_odds.clip(-3, MAX_LOAN_COST)
    log_odds[(log_odds == -3) & (english < 10)] = ONLY_ENGLISH
    in_another_script = ~rows.groupby("word").latin.all() & english.isna()
    log_odds[in_another_script] = 2 * MAX_LOAN_COST  # never plain English
    log_odds[log_odds.index.isin(fingerprints(word_keys(insults)))] = FOREIGN_INSULT
    gaps = np.diff(listings.index, prepend=np.uint64(0)).astype("<u4")
    return {
        "gap_bytes": gaps.view(np.uint8).reshape(-1, 4).T.copy(),  # like bytes compress together
        "listings": listings.to_numpy(np.uint8),
        "log_odds": log_odds.round().to_numpy(np.int8),
        "profiles": rows.profile.to_numpy(np.uint8),
        "costs": (rows.cost / STEP).round().to_numpy(np.uint8),
        "unlisted": unlisted,
        "rarest": rarest,
    }
