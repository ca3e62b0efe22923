"""JSON as it really arrives."""

import json
import math
import re
from typing import Any

from pydantic_core import from_json

_MAX_DEPTH = 100
_MAX_DIGITS = 4_000  # Python refuses to convert a few more
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)


def load_json(written: bytes | str) -> Any:
    """Parse JSON, or raise `json.JSONDecodeError` if its structure is broken.

    It reads past a byte-order mark, a stray byte, half an emoji, a raw line break in a string, and
    numbers or nesting of any size. Of a repeated key, the last counts.
    """
    try:
        return from_json(written, cache_strings="keys")
    except (ValueError, TypeError):
        pass
    if isinstance(written, bytes):
        written = written.decode(json.detect_encoding(written), "replace")
    shallow = _without_deep_values(written.removeprefix("\ufeff"))
    return json.loads(shallow, strict=False, parse_int=_integer)


def _integer(digits: str) -> float:
    return int(digits) if len(digits) <= _MAX_DIGITS else math.inf


def _without_deep_values(text: str) -> str:
    """Write null for whatever is nested so deeply that it could overflow the parser's stack."""
    if text.count("[") + text.count("{") <= _MAX_DEPTH:
        return text
    kept, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[1] and (depth := depth + 1) == _MAX_DEPTH + 1:
            kept.append(f"{text[start : token.start()]}null")
        elif token[2] and (depth := depth - 1) == _MAX_DEPTH:
            start = token.end()
    return "".join(kept) + (text[start:] if depth <= _MAX_DEPTH else "")
