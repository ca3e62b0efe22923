"""Reads one chunk as words, by a model's cleaning settings, and remembers the latest readings."""

import re
from collections.abc import Callable
from functools import lru_cache

from schemas.cleaning import Cleaning
from scoring.cleaning.characters import unstyled
from scoring.cleaning.disguises import Unmasker, pieces_of
from scoring.cleaning.steps import lower_case, word_steps

LINK_MARK, MENTION_MARK = "@link", "@user"
REMEMBERED = 2**16
_LONGEST_REMEMBERED = 40
_HANDLE = re.compile(r"@[a-z0-9]+(?![^\W_])(?! )")


class Speller:
    def __init__(self, cleaning: Cleaning) -> None:
        self.link = LINK_MARK if cleaning.links == "mark" else ""
        self.mention = MENTION_MARK if cleaning.mentions == "mark" else ""
        self._cleaning = cleaning
        self._lower = lower_case(cleaning.language)
        self._unmasker = Unmasker(cleaning.language) if cleaning.unmask else None
        self._steps = word_steps(cleaning)
        self._remembered: Callable[[str, bool], str] = lru_cache(REMEMBERED)(self._read)

    @property
    def changes_plain_words(self) -> bool:
        return bool(self._steps) or self._cleaning.language == "turkish"

    @property
    def allows_shortcuts(self) -> bool:
        cleaning = self._cleaning
        usual = (cleaning.language, cleaning.unmask, cleaning.hashtags) == (
            "english",
            True,
            "split",
        )
        return usual and not self._steps

    def read(self, chunk: str, latin: bool) -> str:
        """Its words, with a space between. `latin` says that its post is in Latin letters."""
        return (self._remembered if len(chunk) <= _LONGEST_REMEMBERED else self._read)(chunk, latin)

    def _read(self, chunk: str, latin: bool) -> str:
        text, marks = unstyled(chunk), []
        if text.startswith("#") and self._cleaning.hashtags == "drop":
            return ""
        if (handle := _HANDLE.match(text)) and not (
            self._unmasker and self._unmasker.is_word(text)
        ):
            text, marks = text[handle.end() :], self.mention.split()
            if not text:
                return self.mention
        if self._unmasker:
            words = self._unmasker.read(text, latin, glued="\u200b" in chunk)
        else:
            words = pieces_of(self._lower(text))
        for step in self._steps:
            words = [result for word in words for result in step(word).split()]
        return " ".join(marks + words)


@lru_cache(maxsize=4)  # a live model, a shadow and those they replace
def speller_for(cleaning: Cleaning) -> Speller:
    return Speller(cleaning)
