"""What kind each character is, and which Latin letter it looks like."""

import html
import re
import sys
import unicodedata
from functools import lru_cache
from itertools import pairwise

import numpy as np
from anyascii import anyascii
from confusable_homoglyphs.confusables import confusables_data

from upstander.text.kernels.compiled import Codes, Indices, Kinds, compiled, inlined

# The order matters. DOT to EMOJI may be put inside a word to hide it, and what is from INVISIBLE
# on belongs to a word. A word cannot end before SYMBOL.
(UNSEEN, SPACE, OTHER, PAUSE, STOP, DOT, DASH, EMOJI, HASH) = range(9)
(INVISIBLE, APOSTROPHE, EXCLAMATION, SYMBOL, DIGIT, LATIN, FOREIGN) = range(9, 16)

FIRST_FLAG_LETTER, LAST_FLAG_LETTER = 0x1F1E6, 0x1F1FF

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
_BOXED_LETTER = re.compile("[\u249c-\u24e9\U0001f110-\U0001f189\U0001f1e6-\U0001f1ff]")
_DECORATION = re.compile(
    "[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
)
_ENTITY = re.compile(r"&(?:amp;){0,2}(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_LINE_BREAK = re.compile(r"<br ?/?>")
# Korean consonants and vowels, Thai and Lao "am", and Arabic ligatures of whole phrases.
_KEPT_WHOLE = re.compile("([\u3131-\u3163\u0e33\u0eb3\ufdfa\ufdfb]+)")
_PHRASES = "\ufdfa\ufdfb"  # those ligatures; the first is 18 characters when it is taken apart
_PHRASES_AS_SPACES = dict.fromkeys(map(ord, _PHRASES), " ")
_FREE_PHRASES, _CHARACTERS_FOR_A_PHRASE = 32, 20
_APOSTROPHE = ord("'")
_PADDING = "\u2060"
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
    kinds, is_complete = _look_up(_KINDS, codes)
    if is_complete:
        return kinds
    for code in np.unique(codes[kinds == UNSEEN]).tolist():
        _KINDS[code] = kind_of(chr(code))
    return kinds_of(codes)


@compiled
def _look_up(table: Kinds, codes: Codes) -> tuple[Kinds, bool]:
    kinds, lowest = np.empty(len(codes), np.uint8), np.uint8(SPACE)
    for at in range(len(codes)):
        kinds[at] = table[codes[at]]
    for at in range(len(kinds)):
        lowest = min(lowest, kinds[at])
    return kinds, lowest != UNSEEN


@inlined
def plain_code(code: np.uint32, kind: np.uint8) -> np.uint32:
    """ASCII letters in lower case, and one apostrophe for all."""
    return np.uint32(_APOSTROPHE if kind == APOSTROPHE else code | (0x20 if kind == LATIN else 0))


def without_markup(text: str) -> str:
    """Version 1's HTML: entities and line breaks, padded so that each character keeps its place."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: _decoded(entity[0], entity[1]), text)
    if "<" in text:
        text = _LINE_BREAK.sub(lambda tag: "\n".ljust(len(tag[0])), text)
    return text


@lru_cache(maxsize=1024)
def _decoded(entity: str, name: str) -> str:
    character = html.unescape(f"&{name};")
    return character.rjust(len(entity), _PADDING) if len(character) == 1 else entity


def without_phrase_floods(text: str, bounds: Indices) -> str:
    """Version 1 takes the ligatures apart, so they become spaces where no prose has so many.

    `bounds` says where each post starts.
    """
    if not any(phrase in text for phrase in _PHRASES):
        return text
    posts = [text[start:end] for start, end in pairwise(bounds.tolist())]
    for number, post in enumerate(posts):
        if sum(map(post.count, _PHRASES)) > _FREE_PHRASES + len(post) / _CHARACTERS_FOR_A_PHRASE:
            posts[number] = post.translate(_PHRASES_AS_SPACES)
    return "".join(posts)


def unstyled(text: str) -> str:
    """Drop invisible characters, and turn bold, wide, boxed or struck letters into plain ones."""
    if text.isascii() and text.isprintable() and "`" not in text:
        return text
    text = "".join(map(_plain, text))
    starts = range(0, len(text), _NORMALISED_AT_ONCE)
    parts = (unicodedata.normalize("NFKC", text[at : at + _NORMALISED_AT_ONCE]) for at in starts)
    return _DECORATION.sub("", "".join(parts))


def unstyled_in_any_script(text: str) -> str:
    """The same, but real letters that Unicode would take apart stay whole."""
    if text.isascii() or not _KEPT_WHOLE.search(text):
        return unstyled(text)
    parts = _KEPT_WHOLE.split(text)
    parts[::2] = map(unstyled, parts[::2])
    return "".join(parts)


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
