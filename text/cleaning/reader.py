"""The slow path: reads one chunk or word by a model's settings, and remembers the latest."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVarTuple

from upstander.schemas.cleaning import Cleaning
from upstander.text.cleaning.characters import unstyled, unstyled_in_any_script
from upstander.text.cleaning.chunks import Style
from upstander.text.cleaning.disguises import Unmasker, UnmaskerV2, pieces_of
from upstander.text.cleaning.steps import lower_case, word_steps
from upstander.text.normalising.letters import REGIONAL_LETTERS

LINK_MARK, MENTION_MARK = "@link", "@user"
_CACHE_SIZE, _LONGEST_CACHED = 2**16, 40
_HANDLE = re.compile(r"@[a-z0-9]+(?![^\W_])(?! )")
_HANDLE_AND_SERVER = re.compile(r"@[a-z0-9]+(?:@[a-z0-9-]+\.[a-z]+)?(?![^\W_])(?! )")
_FLAG = re.compile(f"([{REGIONAL_LETTERS}]{{2}})")
_Rest = TypeVarTuple("_Rest")


class WordReader:
    """`read` and `rewrite` give words with a space between, or "" for none."""

    def __init__(self, cleaning: Cleaning) -> None:
        self.link = LINK_MARK if cleaning.links == "mark" else ""
        self.mention = MENTION_MARK if cleaning.mentions == "mark" else ""
        self.steps = word_steps(cleaning)
        is_first = cleaning.version == 1
        self.read = _cached(self._read if is_first else self._read_around_flags)
        self.rewrite = _cached(self._rewrite)
        self._drops_hashtags = cleaning.hashtags == "drop"
        self._lower = lower_case(cleaning.language)
        self._unstyled = unstyled if is_first else unstyled_in_any_script
        self._handle = _HANDLE if is_first else _HANDLE_AND_SERVER
        unmasker = Unmasker if is_first else UnmaskerV2
        self._unmasker = unmasker(cleaning.language) if cleaning.unmask else None

    def _read_around_flags(self, chunk: str, style: Style) -> str:
        if chunk.isascii() or not _FLAG.search(chunk):
            return self._read(chunk, style)
        parts = _FLAG.split(chunk)
        parts[::2] = (part and self._read(part, style) for part in parts[::2])
        return " ".join(filter(None, parts))

    def _read(self, chunk: str, style: Style) -> str:
        """A chunk as it was typed."""
        text, marks = self._unstyled(chunk), []
        if self._drops_hashtags and text.startswith("#"):
            return ""
        handle = self._handle.match(text)
        if handle and not (self._unmasker and self._unmasker.is_word(text)):
            text, marks = text[handle.end() :], self.mention.split()
        if self._unmasker:
            words = self._unmasker.read(text, style, glued="\u200b" in chunk)
            return " ".join(marks + words)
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
def reader_for(cleaning: Cleaning) -> WordReader:
    return WordReader(cleaning)


def _cached(function: Callable[[str, *_Rest], str]) -> Callable[[str, *_Rest], str]:
    """Bounded in the number of texts and in their length, so memory stays flat."""
    cached: Callable[..., str] = lru_cache(_CACHE_SIZE)(function)
    return lambda text, *rest: (cached if len(text) <= _LONGEST_CACHED else function)(text, *rest)
