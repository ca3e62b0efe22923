"""The lines of a TOML file's keys and mistakes. Parsers give none for a key, and no fixes."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, TypeAlias

Place: TypeAlias = tuple[str, ...]  # keys, and last, in a list, the text of an item

_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*+"|'[^']*+\''''
_TOKEN = re.compile(rf"(?P<string>{_STRING})|#[^\n]*|[][{{}}\n]", re.DOTALL)
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*+"|'[^']*+'|#.*""")
_AT = re.compile(r"(.*) \(at line (\d+), column \d+\)")
_LIST_FORM = 'Write a list as ["one", "two"]: each term in straight quotes, with commas between.'


def lines_of(text: str) -> dict[Place, int]:
    """Where each key and each item of a list first appears, in valid TOML."""
    lines: dict[Place, int] = {}
    heading = ""
    for line, statement, strings in _statements(text + "\n"):
        if statement.lstrip().startswith("["):
            heading, statement = statement, ""
        for place, is_item in _places(tomllib.loads(heading + statement), ()):
            lines.setdefault(place, strings.get(place[-1], line) if is_item else line)
    return lines


def syntax_mistake(text: str, error: Exception) -> tuple[int, str]:
    """The line at which the parser stopped, and the likeliest fix."""
    lines = text.rstrip().split("\n")
    found = _AT.fullmatch(str(error))
    cause, number = (
        (found[1], min(int(found[2]), len(lines))) if found else (str(error), len(lines))
    )
    line = lines[number - 1].strip()
    unquoted = _STRING_OR_COMMENT.sub("", line)
    if re.search("[“”„‘’«»]", unquoted):
        return number, 'This line has curly quotes; type straight ones (") in their place.'
    if re.search(r"[^\S \t]|[\u200b-\u200f\ufeff]", unquoted):
        return number, "This line has an unusual space or an invisible character; type it again."
    if cause.startswith(("Cannot", "Duplicate")):
        return number, "This was already set higher up; join the two, or remove one."
    if cause.startswith("Unescaped"):
        return number, "A backslash means nothing in a policy; remove it."
    if '"' in unquoted:
        return number, 'A quote (") is missing on this line, or there is one too many.'
    if cause.startswith("Unclosed array"):
        return number, "A list lacks a comma or its closing ], here or on the line before."
    if line.startswith("["):
        return number, (
            "Write a heading as [thresholds] or [communities.kids]. Put quotes around a name that "
            'has more than A to Z, digits, - and _, as in [communities."r/gaming"].'
        )
    if "{" in unquoted:
        return number, 'Write these on one line, as thresholds = { insult = 0.3, threat = "off" }.'
    if re.search(r"(?i)[=:]\s*(?:off|no|none|[\d.,%]+)$", unquoted.strip()):
        return number, 'Write a threshold as insult = 0.7, or as insult = "off" with the quotes.'
    if cause.startswith("Invalid value"):
        return number, f"{_LIST_FORM} End it with ]."
    return number, 'Write a line as name = value, such as block = ["spam"]. Start a note with #.'


def _statements(text: str) -> Iterator[tuple[int, str, dict[str, int]]]:
    """Each heading or assignment, after its first line and before the lines of its strings."""
    start, first, line, depth, strings = 0, 1, 1, 0, dict[str, int]()
    for token in _TOKEN.finditer(text):
        if token["string"]:
            strings.setdefault(tomllib.loads(f"it = {token[0]}")["it"], line)
        depth += (token[0] in "[{") - (token[0] in "]}")
        line += token[0].count("\n")
        if token[0] == "\n" and not depth:
            yield first, text[start : token.end()], strings
            start, first, strings = token.end(), line, {}


def _places(value: Any, place: Place) -> Iterator[tuple[Place, bool]]:
    if isinstance(value, list):
        yield from (((*place, str(item)), True) for item in value)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield (*place, key), False
            yield from _places(inner, (*place, key))
