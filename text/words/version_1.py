"""Where cleaning version 1 differs from today's. Bundles from release 0.1.0 need it.

It does not normalise, and does not look for heavy leetspeak or words run together.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from upstander.text.characters import is_latin, look_alike, unstyled_by_nfkc
from upstander.text.disguises.dictionary import LEET, unstretched
from upstander.text.disguises.unmasker import Style, Unmasker, has_spaced_letters, in_latin_letters
from upstander.text.kernels.arrays import bounds_of
from upstander.text.normalising.markup import entity_character
from upstander.text.words.reader import WordReader

_ENTITY = re.compile(r"&(?:amp;){0,2}(#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_LINE_BREAK = re.compile(r"<br ?/?>")
_PADDING = "\u2060"  # invisible
_DIGITS_IN_A_WORD = re.compile(r"(?<=[^\W\d])[013457]{1,2}(?=[^\W\d])")
_PHRASES = "\ufdfa\ufdfb"  # Arabic ligatures; NFKC makes 18 characters of the first
_PHRASES_AS_SPACES = dict.fromkeys(map(ord, _PHRASES), " ")
_FREE_PHRASES, _CHARACTERS_FOR_A_PHRASE = 32, 20


class UnmaskerV1(Unmasker):
    def read(self, text: str, style: Style, *, glued: bool) -> list[str]:
        return self._words(text, style.latin, glued)

    def _is_spaced(self, text: str) -> bool:
        return has_spaced_letters(text)

    @staticmethod
    def _in_one_script(word: str, latin_post: bool) -> str:
        if latin_post and not word.isascii() and any(map(is_latin, word)):
            return "".join(letter if is_latin(letter) else look_alike(letter) for letter in word)
        return word

    def _find(self, text: str, latin: bool) -> str | None:
        return self._dictionary.find(in_latin_letters(text, latin))

    def _tidied(self, piece: str) -> str:
        if not self._is_english:
            piece = _DIGITS_IN_A_WORD.sub(lambda digits: digits[0].translate(LEET), piece)
        return unstretched(piece)

    _spaced = Unmasker._joined


class WordReaderV1(WordReader):
    _unmasker_class = UnmaskerV1
    _unstyled = staticmethod(unstyled_by_nfkc)
    _handle = re.compile(r"@[a-z0-9]+(?![^\W_])(?! )")
    _read = WordReader._read_letters

    def joined(self, texts: Sequence[str]) -> str:
        text = without_markup(super().joined(texts))
        if not any(phrase in text for phrase in _PHRASES):
            return text
        posts = (text[start:end] for start, end in pairwise(bounds_of(texts).tolist()))
        return "".join(map(_without_phrase_flood, posts))


def without_markup(text: str) -> str:
    """Decode entities and line breaks, padded so that each character keeps its place."""
    if "&" in text:
        text = _ENTITY.sub(_decoded, text)
    return _LINE_BREAK.sub(lambda tag: "\n".ljust(len(tag[0])), text) if "<" in text else text


def _decoded(entity: re.Match[str]) -> str:
    character = entity_character(entity[1])
    return character.rjust(len(entity[0]), _PADDING) if len(character) == 1 else entity[0]


def _without_phrase_flood(post: str) -> str:
    """Turn the ligatures into spaces if there are more of them than in any prose."""
    allowed = _FREE_PHRASES + len(post) / _CHARACTERS_FOR_A_PHRASE
    return post.translate(_PHRASES_AS_SPACES) if sum(map(post.count, _PHRASES)) > allowed else post
