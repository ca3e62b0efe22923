"""Identifies languages by naive Bayes over words, behind a quick test that clears plain English.

A cost is a negative natural logarithm. A listed word costs what its frequency says, and any other
what its letters do, each after the two before it.

Each identifier is a file in this folder, named by its digest, by which a model's card asks for it.
`python -m starter.languages` counts one from wordfreq (Robyn Speer, CC BY-SA 4.0) and the corpora
that the starter's card credits. The counts are shared under CC BY-SA 4.0.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.card import IDENTIFIERS, Cleaning
from upstander.schemas.decision import NO_WORDS
from upstander.schemas.errors import UpstanderError
from upstander.text.kernels import arrays
from upstander.text.kernels.arrays import Codes, Flags, Floats, Indices, Keys, Kinds
from upstander.text.kernels.keys import MISSING, KeyTable, mix, place_of, places_of
from upstander.text.kernels.loops import between, compiled, inlined
from upstander.text.normalising import normalise
from upstander.text.normalising.passages import Passages, passages_of
from upstander.text.words import SENTENCE, Words, split_words

_Span: TypeAlias = tuple[int, int]
_Odds: TypeAlias = NDArray[np.int8]

FOLDER = Path(__file__).parent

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
_CLEANING = Cleaning(version=2)  # not the newest, which would change stored models' scores
_PASSAGE_LENGTH = 280
_EXCERPTS, _EXCERPT_LENGTH = 20, 1_000  # all that is read of a post longer than they are together


class Identifier(NamedTuple):
    log_odds: _Odds  # that a word is foreign: its English cost less its lowest other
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


def _table_keys(prints: Keys) -> Keys:
    """Fingerprints as keys of a `KeyTable`, which reads both ends of a key."""
    return prints << _HALF | prints


def save_identifier(counts: Mapping[str, Any]) -> Path:
    """Write a newly counted identifier beside the others, which stored models go on using."""
    np.savez_compressed(content := BytesIO(), **counts)
    path = FOLDER / f"{_digest(content.getvalue())}.npz"
    path.write_bytes(content.getvalue())
    return path


@cache
def load_identifier(digest: str) -> tuple[KeyTable, Identifier]:
    """The listed words, and all else that is known of the languages."""
    content = (FOLDER / f"{digest}.npz").read_bytes()
    if _digest(content) != digest:
        raise UpstanderError(f"The language identifier {digest} is damaged; reinstall Upstander.")
    with np.load(BytesIO(content)) as stored:
        gaps = np.ascontiguousarray(stored["gap_bytes"].T).view("<u4").ravel()
        words = KeyTable(_table_keys(gaps.cumsum(dtype=np.uint64)))
        first = np.zeros(len(gaps) + 1, np.int32)
        np.cumsum(stored["listings"], out=first[1:])
        grams = mix(stored["grams"].cumsum().astype(np.uint64))
        gram_costs = arrays.aligned_zeros((len(grams) + 1, WIDTH), np.uint8)
        gram_costs[:, : len(PROFILES)] = stored["gram_costs"].T
        unused = (0, WIDTH - len(PROFILES))
        return words, Identifier(
            stored["log_odds"],
            first,
            stored["profiles"],
            stored["costs"],
            KeyTable(grams).slots,
            gram_costs,
            np.pad(stored["unlisted"], unused),
            np.pad(stored["rarest"], unused, constant_values=_UNUSED_COST),
        )


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:12]


class Languages(NamedTuple):
    """One entry for each post."""

    codes: NDArray[np.str_]  # ISO 639-1, "zxx" for no words, or "und" for an unknown language
    all_english: Flags  # nothing in it looks like another language


class _Batch(NamedTuple):
    """What compiled loops need of `Words`."""

    letters: Codes
    spellings: Indices
    spans: Indices
    breaks: Kinds
    alphabetic: Flags
    first: Indices


def identify(texts: Sequence[str], words: Words, digest: str = IDENTIFIERS[-1]) -> Languages:
    """The language of each short text, given its cleaned words."""
    if len(texts) != len(words):
        raise ValueError(f"There are {len(texts)} texts, but the words of {len(words)}.")
    table, model = load_identifier(digest)
    places = table.find(_table_keys(fingerprints(words.keys)))
    batch = _Batch(*(getattr(words, name) for name in _Batch._fields))
    profiles, is_doubtful = _find_plain_english(batch, places, model.log_odds)
    all_english = np.ones(len(texts), np.bool_)
    if len(posts := np.flatnonzero(is_doubtful)):
        typed, bounds = arrays.as_codes([texts[post] for post in posts.tolist()])
        profiles[posts], all_english[posts] = _classify(batch, places, model, posts, typed, bounds)
    return Languages(_CODES[profiles], all_english)


def languages_of(texts: Sequence[str], digest: str = IDENTIFIERS[-1]) -> list[str]:
    """The language of each whole post as it was written, however long it is."""
    passages = passages_of(normalise(list(map(_sample, texts))).texts, _PASSAGE_LENGTH)
    codes = identify(passages.texts, split_words(passages.texts, _CLEANING), digest).codes
    return list(main_languages(codes, passages).tolist())


def _sample(text: str) -> str:
    if (step := len(text) // _EXCERPTS) <= _EXCERPT_LENGTH:
        return text
    return "\n".join(text[n * step : n * step + _EXCERPT_LENGTH] for n in range(_EXCERPTS))


def main_languages(codes: NDArray[np.str_], passages: Passages) -> NDArray[np.str_]:
    """For each post, the language of most of its passages."""
    count = len(codes) - len(passages.later)
    of_long_posts: dict[int, list[str]] = {}
    for post, code in zip(passages.later, codes[count:].tolist(), strict=True):
        of_long_posts.setdefault(post, [codes[post]]).append(code)
    main = codes[:count].copy()
    for post, found in of_long_posts.items():
        main[post] = mode([code for code in found if code != NO_WORDS] or found)
    return main


@compiled
def _find_plain_english(batch: _Batch, places: Indices, log_odds: _Odds) -> tuple[Indices, Flags]:
    """Each post's profile if it has no words or is plainly English, and whether it is neither."""
    letters, spellings, _, _, alphabetic, first = batch
    profiles, doubtful = np.empty(len(first) - 1, np.int64), np.empty(len(first) - 1, np.bool_)
    odds = np.empty(len(places), np.int8)
    for word in range(len(places)):  # apart from the branches below, so that the reads overlap
        odds[word] = log_odds[places[word]]
    for post in range(len(profiles)):
        run = strongest = total = 0
        has_words = False
        for at in between(first[post], first[post + 1]):
            word_odds = np.int64(odds[at]) * alphabetic[at]
            if (places[at] == MISSING) & alphabetic[at]:
                is_ascii = _script(letters, spellings[at, 0], spellings[at, 1]) == _ASCII
                word_odds = np.int64(_TYPO if is_ascii else _DOUBTFUL_RUN)
            run += word_odds
            run &= ~(run >> 63)  # at least 0, with no branch
            strongest, total = max(strongest, run), total + word_odds
            has_words |= alphabetic[at]
        profiles[post] = ENGLISH if has_words else _NO_WORDS
        doubtful[post] = has_words & ((strongest >= _DOUBTFUL_RUN) | (total >= 0))
    return profiles, doubtful


@compiled
def _telling_words(
    batch: _Batch, places: Indices, posts: Indices, log_odds: _Odds
) -> tuple[Indices, Indices, Indices]:
    """The words that say something of these posts' languages.

    Also gives each post's first, and the spellings of those whose letters are to be judged. Those
    are looked up all at once, since word by word it takes a third longer to identify a post.
    """
    letters, spellings, _, _, alphabetic, first = batch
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
    batch: _Batch, places: Indices, model: Identifier, posts: Indices, typed: Codes, bounds: Indices
) -> tuple[Indices, Flags]:
    """Each post's likeliest profile, and whether it is all English."""
    letters, spellings, spans, breaks, _, first = batch
    words, firsts, spelt = _telling_words(batch, places, posts, model.log_odds)
    rows, row = _letter_rows(model.gram_slots, letters, spelt), 0
    listings = np.empty((len(words), 2), np.int32)  # a word that is MISSING has none
    for n in range(len(words)):  # apart from the branches below, so that the reads overlap
        place = places[words[n]]
        listings[n, 0], listings[n, 1] = model.first[max(place, 0)], model.first[place + 1]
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
            arrays.prefetch(model.profiles, later)
            arrays.prefetch(model.costs, later)
            word = np.uint64(words[at])
            start, end, place = spellings[word, 0], spellings[word, 1], places[word]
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
                length = min(end - start, _MOST_LETTERS)
                listed = listings[at, 0], listings[at, 1]
                _word_costs(model, listed, rows, (row, row + length + 1), costs)
                row += length + 1
                _cap_costs(costs, script, place != MISSING, length)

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
        profiles[index], all_english[index] = best, best == ENGLISH and not foreign
    return profiles, all_english


@compiled
def _letter_rows(slots: Keys, letters: Codes, spellings: Indices) -> Indices:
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
def _word_costs(model: Identifier, listings: _Span, rows: Indices, run: _Span, out: Floats) -> None:
    """Write a word's cost in each profile, by its listings and its run of the `_letter_rows`."""
    _, _, profiles, costs, _, gram_costs, unlisted, rarest = model
    for profile in range(WIDTH):
        out[profile] = unlisted[profile]
    for at in range(run[0], run[1]):
        arrays.prefetch(gram_costs, rows[min(at + arrays.AHEAD, len(rows) - 1)])
        row = rows[at]
        for profile in range(WIDTH):
            out[profile] += STEP * np.float32(gram_costs[row, profile])
    for profile in range(WIDTH):
        out[profile] = max(out[profile], rarest[profile])
    for listing in between(listings[0], listings[1]):
        out[profiles[listing]] = STEP * np.float32(costs[listing])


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
