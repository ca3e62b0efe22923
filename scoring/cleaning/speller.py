"""The slow path: reads one chunk or word by a model's settings, and remembers the latest."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVarTuple

from upstander.schemas.cleaning import Cleaning
from upstander.scoring.cleaning.characters import unstyled
from upstander.scoring.cleaning.disguises import Unmasker, pieces_of
from upstander.scoring.cleaning.steps import lower_case, word_steps

LINK_MARK, MENTION_MARK = "@link", "@user"
_REMEMBERED, _LONGEST_REMEMBERED = 2**16, 40
_HANDLE = re.compile(r"@[a-z0-9]+(?![^\W_])(?! )")
_Rest = TypeVarTuple("_Rest")


class Speller:
    """`read` and `rewrite` give words with a space between, or "" for none."""

    def __init__(self, cleaning: Cleaning) -> None:
        self.link = LINK_MARK if cleaning.links == "mark" else ""
        self.mention = MENTION_MARK if cleaning.mentions == "mark" else ""
        self.steps = word_steps(cleaning)
        self.read = _remembering(self._read)
        self.rewrite = _remembering(self._rewrite)
        self._drops_hashtags = cleaning.hashtags == "drop"
        self._lower = lower_case(cleaning.language)
        self._unmasker = Unmasker(cleaning.language) if cleaning.unmask else None

    def _read(self, chunk: str, latin: bool) -> str:
        """A chunk as it was typed. `latin` says that its post is in Latin letters."""
        text, marks = unstyled(chunk), []
        if self._drops_hashtags and text.startswith("#"):
            return ""
        handle = _HANDLE.match(text)
        if handle and not (self._unmasker and self._unmasker.is_word(text)):
            text, marks = text[handle.end() :], self.mention.split()
        if self._unmasker:
            return " ".join(marks + self._unmasker.read(text, latin, glued="\u200b" in chunk))
        return " ".join(marks + pieces_of(self._lower(text)))

    def _rewrite(self, word: str) -> str:
        """A word after the optional steps."""
        if word in (LINK_MARK, MENTION_MARK):
            return word
        words = [word]
        for step in self.steps:
            words = [result for word in words for result in step(word).split()]
        return " ".join(words)


@lru_cache(maxsize=4)  # a live model, a shadow and those they replace
def speller_for(cleaning: Cleaning) -> Speller:
    return Speller(cleaning)


def _remembering(function: Callable[[str, *_Rest], str]) -> Callable[[str, *_Rest], str]:
    """Bounded in the number of texts and in their length, so memory stays flat."""
    cached: Callable[..., str] = lru_cache(_REMEMBERED)(function)
    return lambda text, *rest: (cached if len(text) <= _LONGEST_REMEMBERED else function)(
        text, *rest
    )
