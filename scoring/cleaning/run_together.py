"""English words with the spaces left out, or with letters or digits added at their ends."""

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
    RUDE_WORDS,
    SECOND_PERSON,
)

_SHORTEST, _LONG = 5, 12
_COMMON = 11.0  # as a cost: about the 6,000 commonest words
_DIGITS_ADDED = re.compile(r"\d{0,3}([a-z']{3,})\d{0,3}")
_LETTERS_ADDED = re.compile(r"([xzq])\1?(.{3,}?)\1\1?")
_PADDING = "(?:lol|lmao|haha|[bcdfghjkmpqvwxz]{1,2})?"
_RUDE_WORD_PADDED = re.compile(
    f"{_PADDING}({'|'.join(sorted(word for word in RUDE_WORDS if len(word) > 3))}){_PADDING}"
)
_X, _Z, _Q, _APOSTROPHE = map(ord, "xzq'")


def separated(word: str, *, may_be_name: bool) -> list[str]:
    """The words hidden in a lower-case word, or else itself."""
    if len(word) < _SHORTEST - 1 or word in english() or not word.isascii():
        return [word]
    if core := _without_padding(word, may_be_name):
        return [core]
    if len(word) < _SHORTEST or 2 * sum(map(str.isdigit, word)) > len(word):
        return [word]
    readings = map(english().split, dict.fromkeys([word, word.translate(LEET)]))
    parts = min(readings, key=lambda parts: sum(map(english().cost, parts)))
    return parts if _is_phrase(parts, may_be_name) else [word]


def _without_padding(word: str, may_be_name: bool) -> str | None:
    if (padded := _DIGITS_ADDED.fullmatch(word)) and padded[1] in english():
        return padded[1]
    if (padded := _LETTERS_ADDED.fullmatch(word)) and padded[2] in english():
        return padded[2]
    padded = None if may_be_name else _RUDE_WORD_PADDED.fullmatch(word)
    return padded[1] if padded else None


def _is_phrase(parts: list[str], may_be_name: bool) -> bool:
    """Any name can be cut into words of a large dictionary, so the parts must look like speech."""
    usual = [
        part
        for part in parts
        if part in FUNCTION_WORDS
        or part in RUDE_WORDS
        or (len(part) > 2 and english().cost(part) < _COMMON)
        or (len(part) > 4 and part in english())
    ]
    length, usual_length = len("".join(parts)), len("".join(usual))
    functional = sum(part in FUNCTION_WORDS for part in parts)
    distinct = sum(part in DISTINCT_FUNCTION_WORDS for part in parts)
    rude = sum(part in RUDE_WORDS for part in parts)
    if length >= _LONG and len(parts) > 3 and length >= 2.5 * len(parts):
        cues = functional + distinct + rude
        if cues >= 3 and usual_length >= 0.7 * length:
            return True
    if usual_length < length:
        return False
    if rude > 1 or not SECOND_PERSON.isdisjoint(parts):
        return True
    if may_be_name:
        return rude > 0 and distinct > 0
    return rude + distinct > 1 or (rude > 0 and functional > 0 and length > 2.5 * len(parts) + 1)


class _Cues(NamedTuple):
    """The words of which every short phrase has one. Their prefixes follow them in the table."""

    slots: Keys
    words: int


@cache
def _cues() -> _Cues:
    words = sorted(DISTINCT_FUNCTION_WORDS | RUDE_WORDS)
    prefixes = {word[:end] for word in words for end in range(1, len(word))}.difference(words)
    return _Cues(KeyTable(word_keys([*words, *sorted(prefixes)])).slots, len(words))


def mark_suspects(codes: Codes, kinds: Kinds, chunks: Chunks, readings: Indices) -> Flags:
    """Send plain chunks that may hide words to the slow path. Says which posts are in leet."""
    return _mark_suspects(codes, kinds, chunks, readings, english().lexicon.slots, _cues())


@compiled
def _mark_suspects(
    codes: Codes, kinds: Kinds, chunks: Chunks, readings: Indices, known: Keys, cues: _Cues
) -> Flags:
    spans, forms, first = chunks.spans, chunks.forms, chunks.first
    in_leet = np.zeros(len(first) - 1, np.bool_)
    for post in range(len(in_leet)):
        leet_words = 0
        for chunk in range(first[post], first[post + 1]):
            start, end = spans[chunk, 0], spans[chunk, 1]
            if forms[chunk] == IRREGULAR:
                leet_words += _is_leet_word(codes, kinds, start, end, known)
            elif end - start >= _SHORTEST and forms[chunk] == PLAIN and kinds[start] != HASH:
                key, piece = SEED, start
                for at in range(start, end + 1):
                    if at < end and kinds[at] >= APOSTROPHE:
                        key = extend(key, _lower(codes, kinds, at))
                        continue
                    is_unknown = at - piece >= _SHORTEST and place_of(known, mix(key)) == MISSING
                    if is_unknown and _may_hide_words(codes, kinds, piece, at, cues):
                        forms[chunk], readings[chunk, 0], readings[chunk, 1] = IRREGULAR, start, end
                    key, piece = SEED, at + 1
        in_leet[post] = leet_words > 1 and 5 * leet_words >= first[post + 1] - first[post]
        if in_leet[post]:
            for chunk in range(first[post], first[post + 1]):
                if forms[chunk] == PLAIN and kinds[spans[chunk, 0]] == DIGIT:
                    forms[chunk] = IRREGULAR
    return in_leet


@inlined
def _lower(codes: Codes, kinds: Kinds, at: int) -> np.uint32:
    return np.uint32(_APOSTROPHE if kinds[at] == APOSTROPHE else codes[at] | 0x20)


@compiled
def _is_leet_word(codes: Codes, kinds: Kinds, start: int, end: int, known: Keys) -> bool:
    key, seen = SEED, 0
    for at in range(start, end):
        seen |= 1 << kinds[at]
        key = extend(key, LEET_CODES[min(codes[at], 127)])
    is_mixed = seen == (1 << DIGIT) | (1 << LATIN)
    return is_mixed and end - start > 2 and place_of(known, mix(key)) != MISSING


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
