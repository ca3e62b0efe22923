"""Reads a policy from TOML. A mistake is refused with its line and its fix."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path

from upstander.schemas.errors import UpstanderError
from upstander.schemas.policy import Policy
from upstander.scoring.policy.checking import PolicyChecker
from upstander.scoring.policy.toml_lines import lines_of, syntax_mistake

MOST_BYTES = 4_000_000
_MOST_LINES_NAMED = 10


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
    """`name` is what an error calls the text.

    >>> parse_policy('[communities.roast.thresholds]\\ninsult = "off"', ["insult"]).communities
    {'roast': Section(allow=(), block=(), thresholds={'insult': None})}
    """
    text = text.removeprefix("\ufeff")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        line, fix = syntax_mistake(text, error)
        raise UpstanderError(f"{name}, line {line}: {fix}") from None
    checker = PolicyChecker(classes)
    policy = checker.policy(document, text)
    if not checker.mistakes:
        return policy
    lines = lines_of(text)
    (line, fix), *others = sorted((lines.get(place, 1), fix) for place, fix in checker.mistakes)
    more = sorted({number for number, _ in others} - {line})[:_MOST_LINES_NAMED]
    also = f" Also see line{'s' * (len(more) > 1)} {', '.join(map(str, more))}." if more else ""
    raise UpstanderError(f"{name}, line {line}: {fix}{also}")
