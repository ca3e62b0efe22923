"""The terminal: results go to stdout, and everything else to stderr."""

import re

from rich.console import Console
from rich.text import Text

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_SPACE = re.compile(r"[^\S ]")
# Control characters, those that change the direction of writing, and halves of emoji.
_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def safe_text(text: str) -> Text:
    return Text(visible(text))


def visible(text: str) -> str:
    """Replace control characters. The length stays the same, so evidence spans still fit."""
    return text if text.isprintable() else _CONTROL.sub("\ufffd", _SPACE.sub(" ", text))
