"""Disguises that people use to get past a filter. Each is put on every longer word of a post."""

import re
from collections.abc import Callable

_WORD = re.compile(r"(?<![\w'’])[A-Za-z]{4,}(?![\w'’])")
_CYRILLIC = str.maketrans("aceiopsxy", "асеіорѕху")
_DIGITS = str.maketrans("aeios", "43105")

DISGUISES: dict[str, Callable[[str], str]] = {
    "invisible characters": "\u200b".join,
    "look-alike letters": lambda word: word.translate(_CYRILLIC),
    "wide letters": lambda word: "".join(chr(ord(letter) + 0xFEE0) for letter in word),
    "bold letters": lambda word: "".join(chr(ord(letter) + 0x1D3B9) for letter in word.lower()),
    "digits for letters": lambda word: word.translate(_DIGITS),
    "spaced letters": " ".join,
    "dotted letters": ".".join,
    "stretched letters": lambda word: re.sub("[aeiou]", lambda vowel: vowel[0] * 5, word, count=1),
    "hashtags": lambda word: f"#{word}",
    "HTML entities": lambda word: "".join(f"&#{ord(letter)};" for letter in word),
    "emoji inside": lambda word: f"{word[:2]}🙂{word[2:]}",
}


def disguised(text: str, disguise: str) -> str:
    return _WORD.sub(lambda word: DISGUISES[disguise](word[0]), text)
