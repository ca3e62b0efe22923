"""Characters: the kind of each, its form without styling, and the letter that it looks like."""

import re
import sys
import unicodedata
from functools import lru_cache

import numpy as np
from anyascii import anyascii
from confusable_homoglyphs.confusables import confusables_data

from upstander.text.kernels.arrays import Codes, Kinds
from upstander.text.kernels.loops import inlined

# The order matters. DOT to EMOJI may be put inside a word to hide it, and what is from INVISIBLE
# on belongs to a word. A word cannot end before SYMBOL.
(UNSEEN, SPACE, OTHER, PAUSE, STOP, DOT, DASH, EMOJI, HASH) = range(9)
(INVISIBLE, APOSTROPHE, EXCLAMATION, SYMBOL, DIGIT, LATIN, FOREIGN) = range(9, 16)

FIRST_FLAG_LETTER, LAST_FLAG_LETTER = 0x1F1E6, 0x1F1FF  # Unicode's regional indicators
FLAG_LETTERS = f"{FIRST_FLAG_LETTER:c}-{LAST_FLAG_LETTER:c}"

_PUNCTUATION = (
    dict.fromkeys(",;:()–—、", PAUSE)
    | dict.fromkeys("?\n…。؟", STOP)
    | dict.fromkeys("-_~+^/·•", DASH)
    | dict.fromkeys("'’‘`´ʼ", APOSTROPHE)
    | dict.fromkeys("@$*|€", SYMBOL)
    | {".": DOT, "!": EXCLAMATION, "#": HASH}
)
# Blank letters, variation selectors and skin tones. Unicode's format characters join them below.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\uffa0\ufe00-\ufe0f"
    "\U0001f3fb-\U0001f3ff\U000e0000-\U000e0fff]"
)
_BOXED_LETTER = re.compile(f"[\u249c-\u24e9\U0001f110-\U0001f189{FLAG_LETTERS}]")
_DECORATION = re.compile(
    "[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
)
# Korean consonants and vowels, Thai and Lao "am", and Arabic ligatures of whole phrases.
_KEPT_WHOLE = re.compile("([\u3131-\u3163\u0e33\u0eb3\ufdfa\ufdfb]+)")
_APOSTROPHE = ord("'")
_NORMALISED_AT_ONCE = 256  # normalising takes quadratic time on a run of combining marks


def kind_of(character: str) -> int:
    if character in _PUNCTUATION:
        return _PUNCTUATION[character]
    if character.isspace():
        return SPACE
    if character.isascii() and character.isalnum():
        return DIGIT if character.isdigit() else LATIN
    category = unicodedata.category(character)
    if category in ("Cc", "Cf") or _BLANK.match(character):
        return INVISIBLE
    if category[0] in "LMN" or _BOXED_LETTER.match(character):
        return FOREIGN
    # An emoji that is newer than this Python is unassigned to it.
    if category == "So" or "\U0001f000" <= character <= "\U0001faff":
        return EMOJI
    return _PUNCTUATION.get(unicodedata.normalize("NFKC", character), OTHER)


# Filled as characters are met: all of Unicode would take a second at every start.
_KINDS = np.zeros(sys.maxunicode + 1, np.uint8)
_KINDS[:128] = [kind_of(chr(code)) for code in range(128)]


def kinds_of(codes: Codes) -> Kinds:
    """The `kind_of` each code point."""
    kinds = _KINDS.take(codes)
    if kinds.min(initial=SPACE) != UNSEEN:
        return kinds
    for code in np.unique(codes[kinds == UNSEEN]).tolist():
        _KINDS[code] = kind_of(chr(code))
    return _KINDS.take(codes)


@inlined
def plain_code(code: np.uint32, kind: np.uint8) -> np.uint32:
    """ASCII letters in lower case, and one apostrophe for all."""
    return np.uint32(_APOSTROPHE if kind == APOSTROPHE else code | (0x20 if kind == LATIN else 0))


def unstyled(text: str) -> str:
    """Drop invisible characters, and turn bold, wide, boxed or struck letters into plain ones.

    Real letters that Unicode's NFKC would take apart stay whole.
    """
    if text.isascii() or not _KEPT_WHOLE.search(text):
        return unstyled_by_nfkc(text)
    parts = _KEPT_WHOLE.split(text)
    parts[::2] = map(unstyled_by_nfkc, parts[::2])
    return "".join(parts)


def unstyled_by_nfkc(text: str) -> str:
    """As `unstyled`, but it spares no letter."""
    if text.isascii() and text.isprintable() and "`" not in text:
        return text
    text = "".join(map(_plain, text))
    starts = range(0, len(text), _NORMALISED_AT_ONCE)
    parts = (unicodedata.normalize("NFKC", text[at : at + _NORMALISED_AT_ONCE]) for at in starts)
    return _DECORATION.sub("", "".join(parts))


@lru_cache(maxsize=4096)
def _plain(character: str) -> str:
    if _BOXED_LETTER.match(character):
        return anyascii(character).strip("()")
    return {INVISIBLE: "", APOSTROPHE: "'"}.get(kind_of(character), character)


@lru_cache(maxsize=4096)
def look_alike(character: str) -> str:
    """The unaccented Latin letter that Unicode says a character can pass for, or else itself."""
    if character.isascii():
        return character
    if is_latin(character):
        return anyascii(character)
    base = unicodedata.normalize("NFD", character)[0]
    for form in (base, base.upper(), base.lower()):
        for twin in (_DECORATION.sub("", entry["c"]) for entry in confusables_data.get(form, ())):
            if len(twin) == 1 and twin.isascii() and twin.isalpha():
                return "1" if twin == "l" else twin  # a bare stroke may be an i or an l
    return character


def is_emoji(character: str) -> bool:
    return kind_of(character) == EMOJI or FIRST_FLAG_LETTER <= ord(character) <= LAST_FLAG_LETTER


@lru_cache(maxsize=4096)
def is_latin(character: str) -> bool:
    return unicodedata.name(character, "").startswith("LATIN")
