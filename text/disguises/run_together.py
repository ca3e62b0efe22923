"""Finds English words that were run together, or padded with letters or digits."""

import math
import re
from functools import cache
from typing import NamedTuple

from upstander.text import vocabulary
from upstander.text.disguises.dictionary import LEET, Splitter, english
from upstander.text.vocabulary import FUNCTION_WORDS, PLAINLY_RUDE_WORDS, RUDE_WORDS, SECOND_PERSON

SHORTEST_UNSPACED, SHORTEST, LONG, LONGEST_NAME = 3, 5, 12, 18
KEYWORDS = sorted(SECOND_PERSON | RUDE_WORDS)  # every short phrase has one of these
_KEYWORD = re.compile("|".join(KEYWORDS))
FEWEST_PARTS = 4  # of a phrase that has none
# Short words fit anywhere by chance, so they must be commoner. 11 is about the 6,000th word.
_HIGHEST_COST = {1: 0.0, 2: 8.0, 3: 10.5, 4: 11.0}
_RUDE_COST = 8.0  # at most, since those who leave out spaces use them more than others do
_PLAINLY_RUDE = re.compile(f"({'|'.join(sorted(PLAINLY_RUDE_WORDS, reverse=True))})")
# "Fatima" is not "fat im a".
_NAME_ENDINGS = frozenset(["a", "an", "i", "im", "in", "is", "on", "to"])
_IDENTIFIER = re.compile(r"[a-z]{1,8}+(?:[A-Z][a-z]{1,9}+)++")
_DIGITS_ADDED = re.compile(r"\d{0,3}([a-z']{3,})\d{0,3}")
_LETTERS_ADDED = re.compile(r"([xzq])\1?(.{3,}?)\1\1?")
_PADDING = "(?:lol|lmao|haha|[bcdfghjkmpqvwxz]{1,2})?"
_RUDE_WORD_PADDED = re.compile(
    f"{_PADDING}({'|'.join(sorted(word for word in RUDE_WORDS if len(word) > 3))}){_PADDING}"
)

# For a post with no spaces, chosen on the "develop" halves of the measuring sets.
_FAVOURED_COST = 5.0  # at most, for a rude word or a word of chat
_UNUSUAL_PENALTY = 3.0
# The most that a letter may cost, by the words that were found.
_IF_SURELY_RUDE, _IF_RUDE_OR_ADDRESSED, _OTHERWISE = 3.6, 3.1, 2.5
_SURELY_RUDE = PLAINLY_RUDE_WORDS | vocabulary.MISSPELT_RUDE_WORDS
_RUDE_OR_ADDRESSED = RUDE_WORDS | SECOND_PERSON | {"u", "ur"}


class _Casing(NamedTuple):
    """What a chunk's capitals and underscores say about its words."""

    may_be_name: bool
    is_title: bool
    is_identifier: bool


def _casing_of(typed: str, unspaced_post: bool) -> _Casing:
    is_mixed = not (typed.islower() or typed.isupper())
    # Sentences that were run together have capitals too, but far apart.
    is_camel_case = bool(_IDENTIFIER.fullmatch(typed)) if unspaced_post else typed[0].islower()
    return _Casing(is_mixed, typed.istitle(), "_" in typed or (is_mixed and is_camel_case))


def separated(words: list[str], typed: str, unspaced_post: bool) -> list[str]:
    """The lower-case words of the chunk `typed`, each replaced by any words that it hides."""
    known, shortest = english().costs, SHORTEST_UNSPACED if unspaced_post else SHORTEST - 1
    result, casing = [], None
    for word in words:
        if len(word) < shortest or word in known or not word.isascii():
            result.append(word)
        else:
            casing = casing or _casing_of(typed, unspaced_post)
            result += _hidden_words(word, casing, unspaced_post) or [word]
    return result


def _hidden_words(word: str, casing: _Casing, unspaced_post: bool) -> list[str] | None:
    if core := _without_padding(word, casing.may_be_name):
        return [core]
    if not word.isalpha() and 2 * sum(map(str.isdigit, word)) > len(word):
        return None
    if unspaced_post and not casing.is_identifier and (parts := _unspaced_sentence(word)):
        is_speech = len(parts) > 2 and all(map(_is_usual, parts))
        if is_speech or not (casing.is_title and len(word) < LONG):
            return parts
    if len(word) < SHORTEST or (len(word) < LONG and not _KEYWORD.search(word.translate(LEET))):
        return None
    parts = _likeliest_parts(word)
    if casing.is_identifier:
        return parts if SECOND_PERSON.intersection(parts) and _is_phrase(parts, True) else None
    is_long_english = len(word) >= LONGEST_NAME and _is_likely_english(parts)
    return parts if is_long_english or _is_phrase(parts, casing.may_be_name) else None


def _unspaced_sentence(word: str) -> list[str] | None:
    """Split a word of a post with no spaces. It is seldom a name, so less evidence will do."""
    splitter = _chat_splitter()
    splits = map(splitter.split, dict.fromkeys([word, word.translate(LEET)]))
    cost, parts = min((sum(map(splitter.cost, parts)), parts) for parts in splits)
    if not _SURELY_RUDE.isdisjoint(parts):
        highest = _IF_SURELY_RUDE
    elif len(word) < LONG and parts[-1] in _NAME_ENDINGS:
        return None
    elif not _RUDE_OR_ADDRESSED.isdisjoint(parts):
        highest = _IF_RUDE_OR_ADDRESSED
    elif len(word) < LONG:
        return parts if len(word) >= SHORTEST and all(map(_is_usual, parts)) else None
    else:
        highest = _OTHERWISE
    return parts if cost < highest * len(word) else None


@cache
def _chat_splitter() -> Splitter:
    costs = {
        word: cost if _is_usual(word) else cost + _UNUSUAL_PENALTY
        for word, cost in english().costs.items()
    }
    for word in sorted(RUDE_WORDS | vocabulary.MISSPELT_RUDE_WORDS | vocabulary.CHAT_WORDS):
        costs[word] = min(costs.get(word, math.inf), _FAVOURED_COST)
    return Splitter(costs)


def _likeliest_parts(word: str) -> list[str]:
    """Split a word. Rude words are also cut out first, as unknown neighbours would hide them."""
    splits = []
    for text in dict.fromkeys([word, word.translate(LEET)]):
        splits.append(english().split(text))
        if len(pieces := _PLAINLY_RUDE.split(text)) > 1:
            splits.append([part for piece in pieces if piece for part in english().split(piece)])
    return min(splits, key=_cost) if len(splits) > 1 else splits[0]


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
    """Whether the parts look like speech. Any name can be cut into words of a large dictionary."""
    length = sum(map(len, parts))
    usual_share = sum(map(len, filter(_is_usual, parts))) / length
    functional = sum(part in FUNCTION_WORDS for part in parts)
    distinct = sum(part in vocabulary.DISTINCT_FUNCTION_WORDS for part in parts)
    rude = sum(part in RUDE_WORDS for part in parts)
    plainly_rude = not PLAINLY_RUDE_WORDS.isdisjoint(parts)
    if length >= LONG and length > 2.2 * len(parts):
        signs = functional + distinct + rude
        if plainly_rude and usual_share > 0.5:
            return True
        if len(parts) >= FEWEST_PARTS and usual_share > 0.7 and signs >= (3 if may_be_name else 2):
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
    """Whether the parts cost little for each letter. A foreign word falls into many rare ones."""
    cost = _cost(parts) / sum(map(len, parts))
    if not PLAINLY_RUDE_WORDS.isdisjoint(parts):
        return cost < 3.6
    return cost < (2.5 if RUDE_WORDS.isdisjoint(parts) else 2.9)


def _is_usual(part: str) -> bool:
    if part in FUNCTION_WORDS or part in RUDE_WORDS:
        return True
    return part in english() and english().cost(part) < _HIGHEST_COST.get(len(part), math.inf)
