"""Naive Bayes over a post's words, behind a quick test that settles plain English."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.decision import NO_WORDS
from upstander.text.cleaning import Words
from upstander.text.cleaning.words import SENTENCE
from upstander.text.kernels.compiled import (
    Codes,
    Flags,
    Floats,
    Indices,
    Kinds,
    between,
    compiled,
    inlined,
)
from upstander.text.kernels.keys import MISSING
from upstander.text.kernels.simd import prefetch
from upstander.text.languages.model import (
    ENGLISH,
    FIRST_OTHER,
    FIRST_UNKNOWN,
    FOREIGN_INSULT,
    MAX_LOAN_COST,
    ONLY_ENGLISH,
    PROFILE_CODES,
    PROFILES,
    WIDTH,
    LanguageModel,
    fingerprints,
    letter_rows,
    listings_of,
    load,
    table_keys,
    word_costs,
)
from upstander.text.normalising.encoding import bounds_of, code_points

# Costs, in natural logarithms, chosen on the "develop" halves of `benchmarks.languages`.
_PRIORS = np.full(WIDTH, 7.5, np.float32)  # most traffic is English, and then in a judged language
_PRIORS[:FIRST_OTHER], _PRIORS[FIRST_UNKNOWN:], _PRIORS[ENGLISH] = 5, 7, 0
_PRIORS[len(PROFILES) :] = np.inf
_BORROWED = np.float32(3.5)  # for another language to use an English word
_SHARED = np.float32(5)  # for an unknown language to use a known one's word
_TYPO = np.float32(4)  # for English to use a word in ASCII that no language lists
_FOREIGN_RUN = 4.5  # by which a run of words must fit another language, after its prior
_DOUBTFUL_RUN = 9  # a run whose log odds add up to less is taken for English
_NAME_WEIGHT = 0.5  # names and hashtags say less about the language around them

_MOST_WORDS, _MOST_LETTERS = 512, 48
_WORDS_AHEAD = 8  # whose listings are prefetched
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
    profiles, posts = _find_plain_english(batch, model.log_odds)
    all_english = np.ones(len(texts), np.bool_)
    if len(posts):
        doubtful = [texts[post] for post in posts.tolist()]
        typed, bounds = code_points("\n".join(doubtful)), bounds_of(doubtful)
        profiles[posts], all_english[posts] = _classify(batch, model, posts, typed, bounds)
    return Languages(_CODES[profiles], all_english)


@compiled
def _find_plain_english(batch: _Batch, log_odds: NDArray[np.int8]) -> tuple[Indices, Indices]:
    """The profile of each post if it has no words or is plainly English, and the other posts."""
    letters, spellings, _, _, alphabetic, first, places = batch
    odds = np.empty(len(places), np.int8)
    for word in range(len(places)):  # apart from the branches below, so that the reads overlap
        odds[word] = log_odds[places[word]]
    profiles, doubtful = np.empty(len(first) - 1, np.int64), np.empty(len(first), np.int64)
    count = 0
    for post in range(len(profiles)):
        run = strongest = total = 0
        has_words = False
        for at in between(first[post], first[post + 1]):
            own = np.int64(odds[at]) * alphabetic[at]
            if (places[at] == MISSING) & alphabetic[at]:
                is_ascii = _script(letters, spellings[at, 0], spellings[at, 1]) == _ASCII
                own = np.int64(_TYPO if is_ascii else _DOUBTFUL_RUN)
            run += own
            run &= ~(run >> 63)  # at least 0, with no branch
            strongest, total = max(strongest, run), total + own
            has_words |= alphabetic[at]
        profiles[post], doubtful[count] = ENGLISH if has_words else _NO_WORDS, post
        count += has_words & ((strongest >= _DOUBTFUL_RUN) | (total >= 0))
    return profiles, doubtful[:count]


@compiled
def _telling_words(
    batch: _Batch, posts: Indices, log_odds: NDArray[np.int8]
) -> tuple[Indices, Indices, Indices]:
    """The words that say something of these posts' languages.

    Also gives each post's first, and the spellings of those whose letters are to be judged.
    """
    letters, spellings, _, _, alphabetic, first, places = batch
    words, firsts = np.empty(len(places), np.int64), np.zeros(len(posts) + 1, np.int64)
    spelt, count, spelt_count = np.empty((len(places), 2), np.int64), 0, 0
    for index, post in enumerate(posts):
        for word in between(first[post], min(first[post + 1], first[post] + _MOST_WORDS)):
            start, end, place = spellings[word, 0], spellings[word, 1], places[word]
            if alphabetic[word] and not _is_laughter(letters, start, end):
                words[count], count = word, count + 1
                spelt[spelt_count, 0] = start
                spelt[spelt_count, 1] = min(end, start + _MOST_LETTERS)
                spelt_count += (place == MISSING) | (log_odds[place] != ONLY_ENGLISH)
        firsts[index + 1] = count
    return words[:count], firsts, spelt[:spelt_count]


@compiled
def _classify(
    batch: _Batch, model: LanguageModel, posts: Indices, typed: Codes, bounds: Indices
) -> tuple[Indices, Flags]:
    """Each post's likeliest profile, and whether it is all English."""
    letters, spellings, spans, breaks, _, first, places = batch
    odds = model.log_odds
    words, firsts, spelt = _telling_words(batch, posts, odds)
    rows, row = letter_rows(model.gram_slots, letters, spelt), 0
    listings = np.empty((len(words), 2), np.int32)
    for n in range(len(words)):  # apart from the branches below, so that the reads overlap
        listings[n, 0], listings[n, 1] = listings_of(model, places[words[n]])
    profiles, all_english = np.empty(len(posts), np.int64), np.empty(len(posts), np.bool_)
    costs, totals = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    # How much better than English each profile fits the latest run of words, and the best run.
    runs, strongest = np.empty(WIDTH, np.float32), np.empty(WIDTH, np.float32)
    for index, post in enumerate(posts):
        for profile in range(WIDTH):
            totals[profile], runs[profile], strongest[profile] = _PRIORS[profile], 0, 0
        if spans[first[post + 1] - 1, 1] >= bounds[index + 1] - bounds[index]:
            raise ValueError("The words were cleaned from other texts.")
        # What is left unread can't be called English.
        foreign = first[post + 1] - first[post] > _MOST_WORDS
        for at in range(firsts[index], firsts[index + 1]):
            later = listings[min(at + _WORDS_AHEAD, len(words) - 1), 0]
            prefetch(model.profiles, later)
            prefetch(model.costs, later)
            word = np.uint64(words[at])
            start, end, place = spellings[word, 0], spellings[word, 1], places[word]
            script = _script(letters, start, end)
            if script == _OTHER_SCRIPT:  # a lone letter is more often a symbol or part of a face
                foreign |= end - start > 1 or letters[start] >= _FIRST_IDEOGRAPH
            log_odds = 0 if place == MISSING else odds[place]
            insult = log_odds == FOREIGN_INSULT
            foreign |= insult
            if log_odds == ONLY_ENGLISH:
                costs.fill(_BORROWED)
                costs[ENGLISH] = 0
            else:
                length = min(end - start, _MOST_LETTERS)
                own = listings[at, 0], listings[at, 1]
                word_costs(model, own, rows, (row, row + length + 1), costs)
                _cap_costs(costs, script, place != MISSING, length)
                row += length + 1

            initial = typed[bounds[index] + spans[word, 0]]
            final = typed[bounds[index] + spans[word, 1] - 1]
            titled = _A <= initial <= _Z and not _A <= final <= _Z and breaks[word] != SENTENCE
            name = (titled or initial == _HASH) and script != _OTHER_SCRIPT and not insult
            weight, english = np.float32(_NAME_WEIGHT if name else 1.0), costs[ENGLISH]
            for profile in range(WIDTH):
                totals[profile] += weight * costs[profile]
                gain = weight * min(english - costs[profile], MAX_LOAN_COST)
                runs[profile] = max(runs[profile] + gain, np.float32(0))
                strongest[profile] = max(strongest[profile], runs[profile])
        best = 0
        for profile in range(WIDTH):
            best = profile if totals[profile] < totals[best] else best
            foreign |= strongest[profile] - _PRIORS[profile] > _FOREIGN_RUN
        profiles[index] = best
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
