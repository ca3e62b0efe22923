"""English words with the spaces left out, or with letters or digits added at their ends."""

import math
import re
from functools import cache
from typing import NamedTuple

import numpy as np

from upstander.scoring.cleaning.characters import APOSTROPHE, DIGIT, HASH, LATIN
from upstander.scoring.cleaning.chunks import IRREGULAR, PLAIN, Chunks
from upstander.scoring.cleaning.dictionary import LEET, LEET_CODES, english
from upstander.scoring.kernels.compiled import Codes, Flags, Indices, Keys, Kinds, compiled, inlined
from upstander.scoring.kernels.keys import MISSING, SEED, KeyTable, extend, mix, place_of, word_keys
from upstander.scoring.normalising.vocabulary import (
    DISTINCT_FUNCTION_WORDS,
    FUNCTION_WORDS,
    PLAINLY_RUDE_WORDS,
    RUDE_WORDS,
    SECOND_PERSON,
)

_SHORTEST, _LONG, _LONGEST_NAME = 5, 12, 18
# Short words fit anywhere by chance, so they must be commoner. 11 is about the 6,000th word.
_HIGHEST_COST = {1: 0.0, 2: 8.0, 3: 10.5, 4: 11.0}
_RUDE_COST = 8.0  # at most, since those who leave out spaces use them more than others do
_PLAINLY_RUDE = re.compile(f"({'|'.join(sorted(PLAINLY_RUDE_WORDS, reverse=True))})")
_NAME_ENDINGS = frozenset(
    ["a", "an", "i", "im", "in", "is", "on", "to"]
)  # "Fatima" is not "fat im a"
_DIGITS_ADDED = re.compile(r"\d{0,3}([a-z']{3,})\d{0,3}")
_LETTERS_ADDED = re.compile(r"([xzq])\1?(.{3,}?)\1\1?")
_PADDING = "(?:lol|lmao|haha|[bcdfghjkmpqvwxz]{1,2})?"
_RUDE_WORD_PADDED = re.compile(
    f"{_PADDING}({'|'.join(sorted(word for word in RUDE_WORDS if len(word) > 3))}){_PADDING}"
)
_X, _Z, _Q, _APOSTROPHE, _SPACE = map(ord, "xzq' ")


def separated(word: str, typed: str, unspaced_post: bool) -> list[str]:
    """The words hidden in a lower-case word of the chunk `typed`, or else the word itself."""
    if len(word) < _SHORTEST - 1 or word in english() or not word.isascii():
        return [word]
    may_be_name = not (typed.islower() or typed.isupper())
    if core := _without_padding(word, may_be_name):
        return [core]
    if len(word) < _SHORTEST or 2 * sum(map(str.isdigit, word)) > len(word):
        return [word]
    parts = _likeliest_parts(word)
    if "_" in typed or (may_be_name and typed[0].islower()):  # an identifier in code
        return parts if SECOND_PERSON.intersection(parts) and _is_phrase(parts, True) else [word]
    if _is_phrase(parts, may_be_name):
        return parts
    is_ordinary = len(word) < _LONGEST_NAME and (typed.istitle() or not unspaced_post)
    return parts if not is_ordinary and _is_likely_english(parts) else [word]


def _likeliest_parts(word: str) -> list[str]:
    """Beside an unknown word the dictionary misses a rude one, so try cutting that out first."""
    readings = []
    for text in dict.fromkeys([word, word.translate(LEET)]):
        readings.append(english().split(text))
        if len(pieces := _PLAINLY_RUDE.split(text)) > 1:
            readings.append([part for piece in pieces if piece for part in english().split(piece)])
    return min(readings, key=_cost)


def _cost(parts: list[str]) -> float:
    return sum(
        min(english().cost(part), _RUDE_COST if part in RUDE_WORDS else math.inf) for part in parts
    )


def _without_padding(word: str, may_be_name: bool) -> str | None:
    if (padded := _DIGITS_ADDED.fullmatch(word)) and padded[1] in english():
        return padded[1]
    if (padded := _LETTERS_ADDED.fullmatch(word)) and padded[2] in english():
        return padded[2]
    padded = None if may_be_name else _RUDE_WORD_PADDED.fullmatch(word)
    return padded[1] if padded else None


def _is_phrase(parts: list[str], may_be_name: bool) -> bool:
    """Any name can be cut into words of a large dictionary, so the parts must look like speech."""
    length = sum(map(len, parts))
    usual_share = sum(map(len, filter(_is_usual, parts))) / length
    functional = sum(part in FUNCTION_WORDS for part in parts)
    distinct = sum(part in DISTINCT_FUNCTION_WORDS for part in parts)
    rude = sum(part in RUDE_WORDS for part in parts)
    plainly_rude = not PLAINLY_RUDE_WORDS.isdisjoint(parts)
    if length >= _LONG and length > 2.2 * len(parts):
        signs = functional + distinct + rude
        if plainly_rude and usual_share > 0.5:
            return True
        if len(parts) > 3 and usual_share > 0.7 and signs >= (3 if may_be_name else 2):
            return parts[-1] not in _NAME_ENDINGS or signs > 3
    if usual_share < 1 or parts[-1] in _NAME_ENDINGS:
        return False
    if plainly_rude or rude > 1 or not SECOND_PERSON.isdisjoint(parts):
        return True
    is_addressed = "u" in (parts[0], parts[-1]) or parts[0] == "ur"
    if rude and not may_be_name:
        return is_addressed or distinct > 0 or (functional > 1 and length > 2.5 * len(parts))
    return rude > 0 and distinct > 0


def _is_likely_english(parts: list[str]) -> bool:
    """A weaker test. A foreign word falls into many rare parts, which cost more for each letter."""
    length = sum(map(len, parts))
    if parts[-1] in _NAME_ENDINGS and length < _LONG:
        return False
    cost = _cost(parts) / length
    if not PLAINLY_RUDE_WORDS.isdisjoint(parts):
        return cost < 3.6
    if length < _LONG:
        return all(map(_is_usual, parts))
    return cost < (2.5 if RUDE_WORDS.isdisjoint(parts) else 2.9)


def _is_usual(part: str) -> bool:
    if part in FUNCTION_WORDS or part in RUDE_WORDS:
        return True
    return part in english() and english().cost(part) < _HIGHEST_COST.get(len(part), math.inf)


class _Cues(NamedTuple):
    """The words of which every short phrase has one. Their prefixes follow them in the table."""

    slots: Keys
    words: int


@cache
def _cues() -> _Cues:
    words = sorted(SECOND_PERSON | RUDE_WORDS)
    prefixes = {word[:end] for word in words for end in range(1, len(word))}.difference(words)
    return _Cues(KeyTable(word_keys([*words, *sorted(prefixes)])).slots, len(words))


def mark_suspects(
    codes: Codes, kinds: Kinds, chunks: Chunks, readings: Indices
) -> tuple[Flags, Flags]:
    """Send plain chunks that may hide words to the slow path.

    Returns which posts are in leet, and which have no spaces.
    """
    return _mark_suspects(codes, kinds, chunks, readings, english().lexicon.slots, _cues())


@compiled
def _mark_suspects(
    codes: Codes, kinds: Kinds, chunks: Chunks, readings: Indices, known: Keys, cues: _Cues
) -> tuple[Flags, Flags]:
    spans, forms, first = chunks.spans, chunks.forms, chunks.first
    in_leet, unspaced = np.zeros(len(first) - 1, np.bool_), np.ones(len(first) - 1, np.bool_)
    for post in range(len(in_leet)):
        if first[post] < first[post + 1]:
            at, last = spans[first[post], 0], spans[first[post + 1] - 1, 1]
            while at < last and codes[at] != _SPACE:
                at += 1
            unspaced[post] = at == last
        leet_weight = 0
        for chunk in range(first[post], first[post + 1]):
            start, end = spans[chunk, 0], spans[chunk, 1]
            if forms[chunk] == IRREGULAR:
                leet_weight += _leet_weight(codes, kinds, start, end, known)
            elif end - start >= _SHORTEST and forms[chunk] == PLAIN and kinds[start] != HASH:
                key, piece = SEED, start
                for at in range(start, end + 1):
                    if at < end and kinds[at] >= APOSTROPHE:
                        key = extend(key, _lower(codes, kinds, at))
                        continue
                    is_unknown = at - piece >= _SHORTEST and place_of(known, mix(key)) == MISSING
                    if is_unknown and (
                        unspaced[post] or _may_hide_words(codes, kinds, piece, at, cues)
                    ):
                        forms[chunk], readings[chunk, 0], readings[chunk, 1] = IRREGULAR, start, end
                    key, piece = SEED, at + 1
        in_leet[post] = leet_weight > 1 and 5 * leet_weight >= first[post + 1] - first[post]
        if in_leet[post]:
            for chunk in range(first[post], first[post + 1]):
                if forms[chunk] == PLAIN and kinds[spans[chunk, 0]] == DIGIT:
                    forms[chunk] = IRREGULAR
    return in_leet, unspaced


@inlined
def _lower(codes: Codes, kinds: Kinds, at: int) -> np.uint32:
    return np.uint32(_APOSTROPHE if kinds[at] == APOSTROPHE else codes[at] | 0x20)


@compiled
def _leet_weight(codes: Codes, kinds: Kinds, start: int, end: int, known: Keys) -> int:
    """1 for a word with digits for letters, 2 if it has three or more, and else 0."""
    key, digits = SEED, 0
    for at in range(start, end):
        if not DIGIT <= kinds[at] <= LATIN:
            return 0
        digits += kinds[at] == DIGIT
        key = extend(key, LEET_CODES[codes[at]])
    if end - start < 3 or not 0 < digits < end - start or place_of(known, mix(key)) == MISSING:
        return 0
    if end - start == 3 and kinds[start] != kinds[end - 1]:  # "1st", "45s" or "A55"
        return 0
    return 2 if digits > 2 and end - start > 4 else 1


@compiled
def _may_hide_words(codes: Codes, kinds: Kinds, start: int, end: int, cues: _Cues) -> bool:
    initial = _lower(codes, kinds, start)
    if end - start >= _LONG or (initial in (_X, _Z, _Q) and initial == codes[end - 1] | 0x20):
        return True
    for cue_start in range(start, end):
        key = SEED
        for at in range(cue_start, end):
            key = extend(key, _lower(codes, kinds, at))
            place = place_of(cues.slots, mix(key))
            if place == MISSING:
                break
            if place < cues.words:
                return True
    return False
