"""Restores letters that were wrongly decoded, styled, or drawn with other characters."""

import re
from collections.abc import Iterator

from upstander.text.characters import FIRST_FLAG_LETTER, FLAG_LETTERS, unstyled
from upstander.text.normalising.edits import Edit
from upstander.text.vocabulary import FUNCTION_WORDS, RUDE_WORDS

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

# The blood-type and parking signs are emoji when a variation selector follows them.
_STYLED = re.compile(
    "[\u249c-\u24e9０-９Ａ-Ｚａ-ｚ\U0001d400-\U0001d7ff\U0001f110-\U0001f189](?!\ufe0f)"
)
_REGIONAL = re.compile(f"[{FLAG_LETTERS}]+")
_FROM_REGIONAL = {FIRST_FLAG_LETTER + place: ord("a") + place for place in range(26)}
# The region codes that Unicode shows as flags.
_FLAGS = re.compile(
    "(?:a[cdefgilmoqrstuwxz]|b[abdefghijlmnoqrstvwyz]|c[acdfghiklmnopqruvwxyz]|d[egjkmoz]"
    "|e[aceghrstu]|f[ijkmor]|g[abdefghilmnpqrstuwy]|h[kmnrtu]|i[cdelmnoqrst]|j[emop]"
    "|k[eghimnprwyz]|l[abcikrstuvy]|m[acdefghklmnopqrstuvwxyz]|n[acefgilopruz]|om"
    "|p[aefghklmnrstwy]|qa|r[eosuw]|s[abcdeghijklmnorstvxyz]|t[acdfghjklmnortvwz]|u[agmnsyz]"
    "|v[aceginu]|w[fs]|xk|y[et]|z[amw])++"
)
_DRAWINGS = {
    "|\\/|": "m", "/\\/\\": "m", "\\/\\/": "w", "|\\|": "n", "|-|": "h", "|_|": "u", "/-\\": "a",
    "/\\": "a", "\\/": "v", "|<": "k", "|)": "d", "|_": "l", "|=": "f", "()": "o",
}  # fmt: skip
_DRAWING = re.compile("|".join(map(re.escape, _DRAWINGS)))
_DRAWN_WORD = re.compile(rf"(?<!\S)(?:{_DRAWING.pattern}|[A-Za-z0-9@$!|'])++(?=[.,?]*+(?!\S))")


def decode_mojibake(text: str) -> Iterator[Edit]:
    """Decode UTF-8 that was read as Latin-1 or cp1252. ftfy spares real text such as "CAFÉ…"."""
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


def replace_styled_letters(text: str) -> Iterator[Edit]:
    """Bold, wide, circled and boxed letters."""
    return ((*letter.span(), unstyled(letter[0])) for letter in _STYLED.finditer(text))


def replace_regional_letters(text: str) -> Iterator[Edit]:
    """A run of flags stays, unless it spells a rude word or the post spells others this way."""
    runs = [(run.start(), run[0].translate(_FROM_REGIONAL)) for run in _REGIONAL.finditer(text)]
    spells = any(not _FLAGS.fullmatch(word) for _, word in runs)
    for start, word in runs:
        is_likely_word = spells and (len(word) > 2 or word in FUNCTION_WORDS)
        if is_likely_word or word in RUDE_WORDS or not _FLAGS.fullmatch(word):
            yield from ((at, at + 1, letter) for at, letter in enumerate(word, start))


def replace_drawn_letters(text: str) -> Iterator[Edit]:
    """Letters drawn with strokes, as in "|<ill". The brackets of a call, "run()", are no "o"."""
    if not _DRAWING.search(text):
        return
    for word in _DRAWN_WORD.finditer(text):
        if len(_DRAWING.sub("x", word[0])) > 2 and not word[0].endswith("()"):
            for drawing in _DRAWING.finditer(text, *word.span()):
                yield *drawing.span(), _DRAWINGS[drawing[0]]
