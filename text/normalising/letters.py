"""Other ways to write a Latin letter."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from anyascii import anyascii

from upstander.text.normalising.edits import Edit
from upstander.text.normalising.vocabulary import FUNCTION_WORDS, RUDE_WORDS

REGIONAL_LETTERS = "\U0001f1e6-\U0001f1ff"
# The blood-type and parking signs are emoji when a variation selector follows them.
_STYLED = re.compile(
    "[\u249c-\u24e9０-９Ａ-Ｚａ-ｚ\U0001d400-\U0001d7ff\U0001f110-\U0001f189](?!\ufe0f)"
)
_REGIONAL = re.compile(f"[{REGIONAL_LETTERS}]+")
_FROM_REGIONAL = {0x1F1E6 + place: ord("a") + place for place in range(26)}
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


def replace_styled_letters(text: str) -> Iterator[Edit]:
    """Bold, wide, circled and boxed letters."""
    return ((*letter.span(), _plain(letter[0])) for letter in _STYLED.finditer(text))


@cache
def _plain(letter: str) -> str:
    plain = unicodedata.normalize("NFKC", letter)
    return plain if len(plain) == 1 and plain != letter else anyascii(letter).strip("()") or letter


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
