"""Code points, and the faults that wrong encodings leave in them."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from upstander.text.kernels.compiled import Codes, Indices, compiled
from upstander.text.normalising.edits import Edit

# The byte behind each character that cp1252 reads differently from Latin-1.
_BYTES = {
    ord(character): byte
    for byte in range(0x80, 0xA0)
    for character in bytes([byte]).decode("cp1252", "ignore")
}
CONTINUATIONS = "".join(map(chr, [*range(0x80, 0xC0), *_BYTES]))
_NEXT = f"[{CONTINUATIONS}]"
_SEQUENCE = re.compile(f"[Â-ß]{_NEXT}|[à-ï]{_NEXT}{{2}}|[ð-ô]{_NEXT}{{3}}|â€")
_SURROGATES = re.compile("[\ud800-\udbff][\udc00-\udfff]|[\ud800-\udfff]")


def code_points(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def bounds_of(texts: Sequence[str]) -> Indices:
    """Where each post starts when a line end follows each, and then their whole length."""
    return _bounds(np.fromiter(map(len, texts), np.int64, len(texts)))


def as_codes(texts: Sequence[str]) -> tuple[Codes, Indices]:
    """The posts with a line end after each, and their `bounds_of`."""
    return code_points("\n".join([*texts, ""])), bounds_of(texts)


@compiled
def _bounds(lengths: Indices) -> Indices:
    bounds = np.empty(len(lengths) + 1, np.int64)
    total = bounds[0] = 0
    for post in range(len(lengths)):
        total = bounds[post + 1] = total + lengths[post] + 1
    return bounds


def decode_mojibake(text: str) -> Iterator[Edit]:
    """UTF-8 that was read as Latin-1 or cp1252. ftfy tells it from real text such as "CAFÉ…"."""
    from ftfy.badness import is_bad  # slow to load, and seldom needed

    if not is_bad(text):
        return
    for sequence in _SEQUENCE.finditer(text):
        # The last byte of a closing quote is not in cp1252, so it is often lost.
        read = "â€\x9d" if sequence[0] == "â€" else sequence[0]
        if character := read.translate(_BYTES).encode("latin-1").decode("utf-8", "ignore"):
            yield *sequence.span(), character


def replace_surrogates(text: str) -> Iterator[Edit]:
    """A pair becomes its character, and a lone one U+FFFD, so that the text can be encoded."""
    for found in _SURROGATES.finditer(text):
        units = found[0].encode("utf-16-le", "surrogatepass")
        yield *found.span(), units.decode("utf-16-le", "replace")
