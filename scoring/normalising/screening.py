"""One compiled pass finds the signs that a post may need a step, so most never reach Python."""

from collections.abc import Sequence

import numpy as np

from upstander.scoring.kernels.compiled import Codes, Indices, Kinds, between, compiled, inlined
from upstander.scoring.normalising.encoding import CONTINUATIONS, bounds_of, code_points

ANGLE_BRACKET, ENTITY, MOJIBAKE, SURROGATE, MARKDOWN_LINK, EMPHASIS = (1 << n for n in range(6))
STYLED_LETTER, STROKE, AT_SIGNS, LONE_WORDS, CAMEL_CASE = (1 << n for n in range(6, 11))

_LOWER, _UPPER, _SPACE, _OTHER, _RARE, _CONTINUATION = range(6)
_LESS, _AMPERSAND, _OPEN, _CLOSE, _BRACKET, _BAR, _BACKSLASH = map(ord, "<&()]|\\")
_BLANK, _SMALL_A, _SMALL_Z = map(ord, " az")
_STAR, _TILDE, _UNDERSCORE, _BACKTICK, _AT, _HASH, _DOT, _NEWLINE = map(ord, "*~_`@#.\n")


def _class_of(character: str) -> int:
    if character in CONTINUATIONS:
        return _CONTINUATION
    if character in "<&(|\\*~_`":
        return _RARE
    if character.isspace():
        return _SPACE
    return _LOWER if character.islower() else _UPPER if character.isupper() else _OTHER


# Every code point from the last entry on counts as rare.
_CLASSES = np.array([*(_class_of(chr(code)) for code in range(0x2200)), _RARE], np.uint8)


def signs_in(texts: Sequence[str]) -> Indices:
    """A bit for each sign, for each post."""
    return _signs(code_points("\n".join([*texts, ""])), bounds_of(texts), _CLASSES)


@compiled
def _signs(codes: Codes, bounds: Indices, classes: Kinds) -> Indices:
    """A line end follows each post. A token is a run of characters between spaces."""
    found = np.zeros(len(bounds) - 1, np.int64)
    for post in range(len(found)):
        signs = humps = tokens = at_tokens = at_run = dotted_run = line_tokens = lone_lines = 0
        start, previous = bounds[post], _SPACE
        has_short_at_token = has_humps = has_space = False
        for place in between(bounds[post], bounds[post + 1]):
            kind = classes[min(codes[place], np.uint32(len(classes) - 1))]
            humps += (kind == _UPPER) & (previous == _LOWER)
            previous = kind
            if kind <= _UPPER:
                continue
            at, code = np.int64(place), codes[place]
            if kind >= _RARE:
                before = codes[at - 1] if at > bounds[post] else np.uint32(_NEWLINE)
                signs |= _sign_of(before, code, codes[at + 1])
                if kind == _CONTINUATION and 0xC2 <= before <= 0xF4:
                    signs |= MOJIBAKE
            elif kind == _SPACE:
                if at > start:
                    tokens, line_tokens = tokens + 1, line_tokens + 1
                    if codes[start] == _AT:
                        at_tokens, at_run = at_tokens + 1, at_run + 1
                        has_short_at_token |= at - start <= 4
                        signs |= AT_SIGNS * (at_run > 1 and has_short_at_token)
                    else:
                        at_run, has_short_at_token = 0, False
                        if (
                            humps
                            and codes[start] != _HASH
                            and not _SMALL_A <= codes[start] <= _SMALL_Z
                        ):
                            has_humps = True
                            signs |= CAMEL_CASE * (humps > 1)
                    dotted_run = dotted_run + 1 if codes[at - 1] == _DOT else 0
                    signs |= LONE_WORDS * (dotted_run > 2)
                if code == _NEWLINE and line_tokens:
                    lone_lines = lone_lines + 1 if line_tokens == 1 else 0
                    signs |= LONE_WORDS * (lone_lines > 1)
                    line_tokens = 0
                has_space |= code == _BLANK
                start, humps = at + 1, 0
        signs |= CAMEL_CASE * (has_humps and not has_space)
        found[post] = signs | AT_SIGNS * (at_tokens == tokens > 1)
    return found


@inlined
def _sign_of(before: np.uint32, code: np.uint32, after: np.uint32) -> int:
    if code == _LESS:
        return ANGLE_BRACKET
    if code == _AMPERSAND:
        return ENTITY if after >= _HASH else 0
    if code == _OPEN:
        return MARKDOWN_LINK if before == _BRACKET else STROKE if after == _CLOSE else 0
    if code in (_BAR, _BACKSLASH):
        if before <= _BLANK and after <= _BLANK:
            return 0
        return STROKE | (EMPHASIS if after == _BAR else 0)
    if code in (_STAR, _BACKTICK) or (code in (_TILDE, _UNDERSCORE) and after == code):
        return EMPHASIS
    if 0xD800 <= code <= 0xDFFF:
        return SURROGATE
    is_styled = (
        0x249C <= code <= 0x24E9
        or 0xFF10 <= code <= 0xFF5A
        or 0x1D400 <= code <= 0x1D7FF
        or 0x1F110 <= code <= 0x1F1FF
    )
    return STYLED_LETTER if is_styled else 0
