"""Naive Bayes over a post's words, behind a quick test that settles plain English."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.decision import NO_WORDS
from upstander.scoring.cleaning import Words
from upstander.scoring.cleaning.words import SENTENCE
from upstander.scoring.kernels.compiled import (
    Codes,
    Flags,
    Floats,
    Indices,
    Kinds,
    between,
    compiled,
    inlined,
)
from upstander.scoring.kernels.keys import MISSING
from upstander.scoring.languages.model import (
    ENGLISH,
    FIRST_OTHER,
    FIRST_UNKNOWN,
    FOREIGN_INSULT,
    MAX_LOAN_COST,
    ONLY_ENGLISH,
    PROFILE_CODES,
    WIDTH,
    LanguageModel,
    fingerprints,
    load,
    table_keys,
    word_costs,
)
from upstander.scoring.normalising.encoding import code_points

# Costs, in natural logarithms, chosen on the "develop" halves of `benchmarks.languages`.
_PRIORS = np.full(WIDTH, 7.5, np.float32)  # most traffic is English, and then in a judged language
_PRIORS[:FIRST_OTHER], _PRIORS[FIRST_UNKNOWN:], _PRIORS[ENGLISH] = 5, 7, 0
_BORROWED = np.float32(3.5)  # for another language to use an English word
_SHARED = np.float32(5)  # for an unknown language to use a known one's word
_TYPO = np.float32(4)  # for English to use a word in ASCII that no language lists
_FOREIGN_RUN = 4.5  # by which a run of words must fit another language, after its prior
_DOUBTFUL_RUN = 9.0  # a run whose log odds add up to less is taken for English
_NAME_WEIGHT = 0.5  # names and hashtags say less about the language around them

_MOST_WORDS, _MOST_LETTERS = 512, 48
_CODES, _NO_WORDS = np.array(PROFILE_CODES), PROFILE_CODES.index(NO_WORDS)
_ASCII, _ACCENTED, _OTHER_SCRIPT = range(3)
_FIRST_IDEOGRAPH = 0x3400
_HASH, _A, _Z = map(ord, "#AZ")


@dataclass(frozen=True)
class Languages:
    """One entry for each post."""

    codes: NDArray[np.str_]  # ISO 639-1, "zxx" for no words, or "und" for an unknown language
    all_english: Flags  # nothing in it looks like another language


class _Batch(NamedTuple):
    """What compiled loops need of `Words`, and each word's place among the listed ones."""

    letters: Codes
    spellings: Indices
    spans: Indices
    breaks: Kinds
    alphabetic: Flags
    first: Indices
    places: Indices


def identify(texts: Sequence[str], words: Words) -> Languages:
    """`words` is `clean(texts, Cleaning())`."""
    if len(texts) != len(words):
        raise ValueError(f"There are {len(texts)} texts, but the words of {len(words)}.")
    table, model = load()
    places = table.find(table_keys(fingerprints(words.keys)))
    batch = _Batch(
        words.letters,
        words.spellings,
        words.spans,
        words.breaks,
        words.alphabetic,
        words.first,
        places,
    )
    profiles = _find_plain_english(batch, model.log_odds)
    all_english = np.ones(len(texts), np.bool_)
    posts = np.flatnonzero(profiles == MISSING)
    doubtful = [texts[post] for post in posts.tolist()]
    typed, starts = code_points("".join(doubtful)), np.cumsum([0, *map(len, doubtful)])
    if (words.spans[words.first[posts + 1] - 1, 1] > np.diff(starts)).any():
        raise ValueError("The words were cleaned from other texts.")
    profiles[posts], all_english[posts] = _classify(batch, model, posts, typed, starts)
    return Languages(_CODES[profiles], all_english)


@compiled
def _find_plain_english(batch: _Batch, log_odds: NDArray[np.int8]) -> Indices:
    """The profile of each post that has no words or is plainly English, and MISSING for others."""
    letters, spellings, _, _, alphabetic, first, places = batch
    profiles = np.empty(len(first) - 1, np.int64)
    for post in range(len(profiles)):
        run = strongest = total = 0.0
        has_words = False
        for word in between(first[post], first[post + 1]):
            if not alphabetic[word]:
                continue
            if places[word] != MISSING:
                own = float(log_odds[places[word]])
            elif _script(letters, spellings[word, 0], spellings[word, 1]) == _ASCII:
                own = float(_TYPO)
            else:
                own = _DOUBTFUL_RUN
            run = max(run + own, 0.0)
            strongest, total, has_words = max(strongest, run), total + own, True
        plain = strongest < _DOUBTFUL_RUN and total < 0
        profiles[post] = (ENGLISH if plain else MISSING) if has_words else _NO_WORDS
    return profiles


@compiled
def _classify(
    batch: _Batch, model: LanguageModel, posts: Indices, typed: Codes, starts: Indices
) -> tuple[Indices, Flags]:
    """Each post's likeliest profile, and whether it is all English."""
    letters, spellings, spans, breaks, alphabetic, first, places = batch
    profiles, all_english = np.empty(len(posts), np.int64), np.empty(len(posts), np.bool_)
    costs, totals = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    # How much better than English each profile fits the latest run of words, and the best run.
    runs, strongest = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    for index, post in enumerate(posts):
        for profile in range(WIDTH):
            totals[profile], runs[profile], strongest[profile] = _PRIORS[profile], 0, 0
        last = min(first[post + 1], first[post] + _MOST_WORDS)
        foreign = last < first[post + 1]  # what is left unread can't be called English
        for word in between(first[post], last):
            start, end, place = spellings[word, 0], spellings[word, 1], places[word]
            if not alphabetic[word] or _is_laughter(letters, start, end):
                continue
            script = _script(letters, start, end)
            if script == _OTHER_SCRIPT:  # a lone letter is more often a symbol or part of a face
                foreign |= end - start > 1 or letters[start] >= _FIRST_IDEOGRAPH
            log_odds = 0 if place == MISSING else model.log_odds[place]
            insult = log_odds == FOREIGN_INSULT
            foreign |= insult
            if log_odds == ONLY_ENGLISH:
                costs.fill(_BORROWED)
                costs[ENGLISH] = 0
            else:
                end = min(end, start + _MOST_LETTERS)
                word_costs(model, place, letters, start, end, costs)
                _cap_costs(costs, script, place != MISSING, end - start)

            initial = typed[starts[index] + spans[word, 0]]
            final = typed[starts[index] + spans[word, 1] - 1]
            titled = _A <= initial <= _Z and not _A <= final <= _Z and breaks[word] != SENTENCE
            name = (titled or initial == _HASH) and script != _OTHER_SCRIPT and not insult
            weight, english = np.float32(_NAME_WEIGHT if name else 1.0), costs[ENGLISH]
            for profile in range(WIDTH):
                totals[profile] += weight * costs[profile]
                gain = weight * min(english - costs[profile], MAX_LOAN_COST)
                runs[profile] = max(runs[profile] + gain, np.float32(0))
                strongest[profile] = max(strongest[profile], runs[profile])
        for profile in range(WIDTH):
            foreign |= strongest[profile] - _PRIORS[profile] > _FOREIGN_RUN
        profiles[index] = totals.argmin()
        all_english[index] = profiles[index] == ENGLISH and not foreign
    return profiles, all_english


@inlined
def _cap_costs(costs: Floats, script: int, listed: bool, length: int) -> None:
    """Bound what one word can prove, since any post may hold a name, a typo or a loan."""
    quarters = np.int32(4 * costs[ENGLISH])  # the least of integers compiles to vector steps
    for profile in range(WIDTH):
        quarters = min(quarters, np.int32(np.float32(4) * costs[profile]))
    lowest = np.float32(quarters / 4)
    for profile in range(FIRST_UNKNOWN, WIDTH):
        costs[profile] = min(costs[profile], lowest + _SHARED)
    if script == _OTHER_SCRIPT:  # where one "word" may be a whole sentence
        english, highest = lowest + MAX_LOAN_COST + 2 * length, lowest + MAX_LOAN_COST + length
    else:
        may_be_typo = script == _ASCII and not listed
        english = min(costs[ENGLISH], lowest + (_TYPO if may_be_typo else MAX_LOAN_COST))
        highest = min(english + _BORROWED, lowest + MAX_LOAN_COST)
    for profile in range(WIDTH):
        costs[profile] = min(costs[profile], np.float32(highest))
    costs[ENGLISH] = english


@inlined
def _script(letters: Codes, start: int, end: int) -> int:
    script = _ASCII
    for at in between(start, end):
        if letters[at] >= 0x80:
            latin = letters[at] < 0x370 or 0x1D00 <= letters[at] < 0x1F00
            script = max(script, _ACCENTED if latin else _OTHER_SCRIPT)
    return script


@inlined
def _is_laughter(letters: Codes, start: int, end: int) -> bool:
    """Two ASCII letters in turn, as in "ahahah" or "jajaja", belong to no language."""
    if end - start < 5 or max(letters[start], letters[start + 1]) >= 0x80:
        return False
    at = start + 2
    while at < end and letters[at] == letters[at - 2]:
        at += 1
    return at == end
