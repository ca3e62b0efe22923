"""Reads a policy from TOML. Each mistake is worded for a community manager, with its place."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeAlias

from upstander.schemas.classes import class_key
from upstander.schemas.errors import UpstanderError
from upstander.schemas.policy import BLOCKED_TERM, Policy, Section, community_key
from upstander.schemas.post import MAX_NAME_LENGTH
from upstander.scoring.policy.spelling import spells
from upstander.scoring.policy.terms import has_wildcard, term_of

Place: TypeAlias = tuple[str, ...]  # the keys that lead to a value

MOST_BYTES = 4_000_000
MOST_TERMS, MOST_COMMUNITIES, LONGEST_TERM = 50_000, 10_000, 100
_LISTS = ("allow", "block")
_SECTION_KEYS = (*_LISTS, "thresholds")
_QUOTES_BETWEEN_TERMS = re.compile(r"""["“”'‘’]\s*,\s*["“”„'‘’]""")
_MOST_PLACES_NAMED = 10
_AT_LINE = re.compile(r" \(at line (\d+), column \d+\)| \(at end of document\)")
_SYNTAX = (
    'Write lines such as block = ["one", "two"], insult = 0.7, insult = "off" or '
    '[communities."r/gaming"], with straight quotes and not curly ones. Start a note with #.'
)


def read_policy(path: str | Path, classes: Sequence[str] | None) -> Policy:
    """The policy in a file, checked against a model's classes if they are given."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise UpstanderError(f"{path} is larger than a policy may be, {MOST_BYTES:,} bytes.")
        # Unicode only: a few terms can't show their code page, and a misread one never matches.
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UpstanderError(f"Can't read the policy {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UpstanderError(
            f"{path} is not Unicode text; save it as plain text in the encoding UTF-8, not ANSI."
        ) from None
    return parse_policy(text, classes, str(path))


def parse_policy(text: str, classes: Sequence[str] | None, name: str = "The policy") -> Policy:
    """The policy in a text, which errors call `name`.

    >>> parse_policy('[communities.roast.thresholds]\\ninsult = "off"', ["insult"]).communities
    {'roast': Section(allow=(), block=(), thresholds={'insult': None})}
    """
    text = text.removeprefix("\ufeff")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        lines, found = text.rstrip().count("\n") + 1, _AT_LINE.search(str(error))
        line = min(int(found[1]), lines) if found and found[1] else lines
        cause = _AT_LINE.sub("", str(error))
        raise UpstanderError(f"{name}, line {line}: {cause}. {_SYNTAX}") from None
    checker = _Checker(classes)
    policy = checker.policy(document, text)
    if not checker.mistakes:
        return policy
    (place, fix), *later = checker.mistakes.items()
    more = ", ".join(place for place, _ in later[:_MOST_PLACES_NAMED])
    raise UpstanderError(f"{name}, at {place}: {fix}" + (f" Also see {more}." if more else ""))


class _Checker:
    """Turns a parsed file into a policy, and gathers its mistakes. Names match in any case."""

    def __init__(self, classes: Sequence[str] | None) -> None:
        self.mistakes: dict[str, str] = {}  # the fix for each place
        self._classes = classes
        self._terms = 0

    def policy(self, document: dict[str, Any], text: str) -> Policy:
        """What is sound in the document."""
        given = self._known(document, (), (*_SECTION_KEYS, "communities"))
        everywhere, communities = self._section(given), dict[str, Section]()
        for name, place, table in self._entries(*given.get("communities", ((), {})), community_key):
            if len(communities) == MOST_COMMUNITIES:
                self._note(place, f"A policy may have {MOST_COMMUNITIES:,} communities at most.")
                break
            if not 0 < len(name) <= MAX_NAME_LENGTH:
                self._note(place, f"A community's name has 1 to {MAX_NAME_LENGTH:,} characters.")
            communities[place[-1].strip()] = self._section(self._known(table, place, _SECTION_KEYS))
        return Policy(**dict(everywhere), communities=communities, text=text)

    def _section(self, given: dict[str, tuple[Place, Any]]) -> Section:
        allow, block = (self._list(*given.get(key, ((), []))) for key in _LISTS)
        if allow and block:
            self._check_both_lists(given["block"][0], allow, block)
        thresholds = self._thresholds(*given.get("thresholds", ((), {})))
        return Section(allow=tuple(allow), block=tuple(block), thresholds=thresholds)

    def _known(self, table: Any, at: Place, keys: Sequence[str]) -> dict[str, tuple[Place, Any]]:
        known = {}
        for key, place, value in self._entries(at, table):
            if key in keys:
                known[key] = place, value
                continue
            fix = _choices(key, keys)
            if class_key(key) in map(class_key, self._classes or ()):
                fix = f"put it under the heading [{'.'.join([*at, 'thresholds'])}]."
            elif at and isinstance(value, dict) and not get_close_matches(key, keys):
                fix = f'if it is part of the name, write [communities."{at[-1]}.{place[-1]}"].'
            self._note(place, f"{_quoted(place[-1])} is not a setting here; {fix}")
        return known

    def _entries(
        self, at: Place, table: Any, key_of: Callable[[str], str] = str.casefold
    ) -> Iterator[tuple[str, Place, Any]]:
        if not isinstance(table, dict):
            heading = "thresholds" if at[-1].casefold() == "thresholds" else "communities.kids"
            self._note(at, f"Write a heading such as [{heading}] here, with its lines under it.")
            return
        seen: dict[str, str] = {}
        for name, value in table.items():
            if (earlier := seen.setdefault(key_of(name), name)) != name:
                twice = f"{_quoted(name)} is the same as {_quoted(earlier)} higher up"
                self._note((*at, name), f"{twice}; join the two, or remove one.")
            yield key_of(name), (*at, name), value

    def _list(self, at: Place, items: Any) -> dict[str, int]:
        """The sound terms of a list, each with its number."""
        if not isinstance(items, list):
            self._note(at, f'Write a list in square brackets, as {at[-1]} = ["one", "two"].')
            return {}
        self._terms += len(items)
        if self._terms > MOST_TERMS and items:
            self._note(at, f"A policy may have {MOST_TERMS:,} terms at most; remove some.")
            return {}
        terms = {}
        for number, item in enumerate(items, 1):
            if fix := _term_mistake(item):
                self._note(at, fix, number)
            else:
                terms[item.strip()] = number
        return terms

    def _check_both_lists(self, at: Place, allow: dict[str, int], block: dict[str, int]) -> None:
        by_skeleton = defaultdict(list)
        for allowed in allow:
            by_skeleton[term_of(allowed).skeleton].append(allowed)
        for blocked, number in block.items():
            alike = by_skeleton.get(term_of(blocked).skeleton, ())
            if same := next((term for term in alike if _is_one_term(term, blocked)), None):
                spelling = "" if same == blocked else f" (as {_quoted(same)})"
                both = f"{_quoted(blocked)} is both blocked and allowed{spelling}"
                self._note(at, f"{both}; take it off one of the lists.", number)

    def _thresholds(self, at: Place, table: Any) -> dict[str, float | None]:
        thresholds: dict[str, float | None] = {}
        for name, place, value in self._entries(at, table):
            if name in _LISTS and isinstance(value, list):
                self._note(place, f"`{name}` is not a threshold; move it above the thresholds.")
            elif name == BLOCKED_TERM:
                self._note(place, "A blocked term always flags; remove this threshold.")
            elif self._classes and class_key(name) not in map(class_key, self._classes):
                fix = _choices(name, self._classes)
                self._note(place, f"The model has no class {_quoted(place[-1])}; {fix}")
            elif isinstance(value, str) and value.strip().casefold() == "off":
                thresholds[name] = None
            elif type(value) in (int, float) and 0 <= value <= 1:
                thresholds[name] = float(value)
            else:
                fix = 'a number from 0 to 1 without quotes, such as 0.7, or else "off"'
                self._note(place, f"The threshold for {_quoted(place[-1])} must be {fix}.")
        return thresholds

    def _note(self, place: Place, fix: str, term: int = 0) -> None:
        path = ".".join(key if key.isidentifier() else _quoted(key) for key in place)
        self.mistakes.setdefault(f"term {term} of {path}" if term else path, fix)


def _term_mistake(item: Any) -> str | None:
    if not isinstance(item, str):
        return 'Put each term in quotes, as in ["1488", "two words"].'
    if len(item) > LONGEST_TERM:
        return f"A term may have {LONGEST_TERM} characters at most; give each its own quotes."
    if _QUOTES_BETWEEN_TERMS.search(item):
        return 'These terms have curly or mixed quotes between them; type straight ones (").'
    if not term_of(item).words:
        return f"{_quoted(item)} has no word, number or emoji in it; remove it."
    if has_wildcard(item):
        return f"A star is no wildcard; in place of {_quoted(item)}, list each whole word."
    return None


def _is_one_term(allowed: str, blocked: str) -> bool:
    first, second = term_of(allowed), term_of(blocked)
    return (first.prefix, first.suffix) == (second.prefix, second.suffix) and any(
        spells(typed.text, meant, True, typed.text.isascii())
        for typed, meant in ((first, second), (second, first))
    )


def _choices(name: str, choices: Sequence[str]) -> str:
    near = get_close_matches(name[:LONGEST_TERM], choices, 1)
    return f"did you mean {_quoted(near[0])}?" if near else f"choose from {', '.join(choices)}."


def _quoted(text: str) -> str:
    return f'"{text[:LONGEST_TERM]}"'
