"""Naive Bayes over a post's words, behind a quick test that settles plain English."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.scoring.cleaning import Words
from upstander.scoring.cleaning.characters import code_points
from upstander.scoring.cleaning.words import SENTENCE
from upstander.scoring.kernels.compiled import (
    Flags,
    between,
    compiled,
    inlined,
)
from upstander.scoring.kernels.keys import MISSING
from upstander.scoring.languages.model import (
    COMMON,
    ENGLISH,
    FIRST_UNKNOWN,
    PROFILE_CODES,
    PROFILES,
    WIDTH,
    fingerprints,
    load,
    widened,
    word_costs,
)


class Tuning(NamedTuple):
    common: float = 5.0
    other: float = 8.0
    unknown: float = 8.0
    borrowed: float = 3.5
    stray: float = 8.0
    run: float = 10.0
    listed: float = 8.0
    unlisted: float = 3.0
    name: float = 0.4
    shared: float = 5.0
    quick: float = 6.0
    doubt: float = 0.5


TUNING = Tuning()
_N_COMMON = len(COMMON.split())
_CODES = np.array(PROFILE_CODES)
_NO_WORDS = len(PROFILES)
_LONGEST_WORD = 48
_HASH, _A, _Z = map(ord, "#AZ")


@dataclass(frozen=True)
class Languages:
    """One entry for each post."""

    codes: NDArray[np.str_]  # ISO 639-1, "zxx" for no words, or "und" for an unknown language
    all_english: Flags  # nothing in it looks like another language


def identify(texts: Sequence[str], words: Words) -> Languages:
    """`words` is `clean(texts, Cleaning())`."""
    if len(texts) != len(words):
        raise ValueError(f"There are {len(texts)} texts, but the words of {len(words)}.")
    table, model = load()
    places = table.find(widened(fingerprints(words.keys)))
    spelt = (words.letters, words.spellings, words.spoken, words.first)
    profiles = _settle(model.leanings, places, *spelt, TUNING)
    all_english = np.ones(len(texts), np.bool_)
    posts = np.flatnonzero(profiles == MISSING)
    doubtful = [texts[post] for post in posts.tolist()]
    starts = np.cumsum([0, *map(len, doubtful)])
    typed = (code_points("".join(doubtful)), starts, words.spans, words.opens)
    profiles[posts], all_english[posts] = _weigh(model, places, posts, *spelt, *typed, TUNING)
    return Languages(_CODES[profiles], all_english)


@inlined
def _is_latin(letter: int) -> bool:
    return letter < 0x370 or 0x1D00 <= letter < 0x1F00


@compiled
def _settle(leanings, places, letters, spellings, spoken, first, t):
    profiles = np.empty(len(first) - 1, np.int64)
    for post in range(len(profiles)):
        run = worst = total = 0.0
        count = 0
        for word in between(first[post], first[post + 1]):
            if not spoken[word]:
                continue
            if places[word] != MISSING:
                leaning = float(leanings[places[word]])
            elif _is_latin(letters[spellings[word, 1] - 1]) and _is_latin(
                letters[spellings[word, 0]]
            ):
                leaning = t.unlisted
            else:
                leaning = t.run
            run = max(run + leaning, 0.0)
            worst, total, count = max(worst, run), total + leaning, count + 1
        plain = worst < t.quick and total < 0
        profiles[post] = _NO_WORDS if count == 0 else ENGLISH if plain else MISSING
    return profiles


@compiled
def _weigh(model, places, posts, letters, spellings, spoken, first, typed, starts, spans, opens, t):
    profiles, all_english = np.empty(len(posts), np.int64), np.empty(len(posts), np.bool_)
    costs, totals = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    runs, worst = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    priors = np.full(WIDTH, t.other, np.float32)
    priors[:_N_COMMON] = t.common
    priors[FIRST_UNKNOWN:] = t.unknown
    priors[ENGLISH] = 0
    for index, post in enumerate(posts):
        for p in range(WIDTH):
            totals[p], runs[p], worst[p] = priors[p], 0, 0
        script = False
        for word in between(first[post], first[post + 1]):
            if not spoken[word]:
                continue
            start = spellings[word, 0]
            end = min(spellings[word, 1], start + _LONGEST_WORD)
            word_costs(model, places[word], letters, start, end, costs)
            lowest = costs[0]
            for p in range(WIDTH):
                lowest = min(lowest, costs[p])
            latin = _is_latin(letters[start]) and _is_latin(letters[end - 1])
            at = starts[index] + spans[word, 0]
            initial, final = typed[at], typed[starts[index] + spans[word, 1] - 1]
            name = latin and (
                initial == _HASH
                or (_A <= initial <= _Z and not _A <= final <= _Z and opens[word] != SENTENCE)
            )
            weight = np.float32(t.name if name else 1.0)
            script |= not latin and (end - start > 1 or letters[start] >= 0x3400)
            english = (
                min(
                    costs[ENGLISH],
                    lowest + (t.stray if places[word] != MISSING else t.unlisted + 1.5),
                )
                if latin
                else lowest + t.stray + 2 * (end - start)
            )
            english = np.float32(english)
            ceiling = np.float32(
                min(english + t.borrowed, lowest + t.stray + (0 if latin else end - start))
            )
            for p in range(FIRST_UNKNOWN, WIDTH):
                costs[p] += t.doubt
            if latin:
                costs[FIRST_UNKNOWN] = min(costs[FIRST_UNKNOWN], lowest + t.shared)
            elif places[word] != MISSING and letters[start] < 0x980 and letters[start] >= 0x400:
                p = FIRST_UNKNOWN + (
                    1 if letters[start] < 0x530 else 2 if letters[start] < 0x900 else 3
                )
                costs[p] = min(costs[p], lowest + t.shared - 2)
            most = np.float32(t.listed if places[word] != MISSING else t.unlisted)
            costs[ENGLISH] = english
            for p in range(WIDTH):
                cost = min(costs[p], ceiling)
                totals[p] += weight * cost
                runs[p] = max(runs[p] + weight * min(english - cost, most), np.float32(0))
                worst[p] = max(worst[p], runs[p])
        best = totals.argmin()
        mixed = script
        for p in range(1, WIDTH):
            mixed |= worst[p] - priors[p] + t.common >= t.run
        profiles[index], all_english[index] = best, best == ENGLISH and not mixed
    return profiles, all_english
