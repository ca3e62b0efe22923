"""The terminal: results go to stdout, and everything else to stderr."""

import unicodedata

from rich.console import Console
from rich.text import Text

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_DIRECTION_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def safe_text(text: str) -> Text:
    """Replace control characters. The length stays the same, so evidence spans still fit."""
    return Text("".join(map(_visible, text)))


def _visible(character: str) -> str:
    if character.isspace():
        return " "
    if character in _DIRECTION_CONTROLS or unicodedata.category(character) in ("Cc", "Cs"):
        return "\ufffd"
    return character
