"""Sentences laid out to hide them: a word a line, "@" before each word, and CamelCase.

Lists, chat, mentions and code look the same, so each step wants a sign that it has a sentence.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

from upstander.scoring.normalising.edits import Edit
from upstander.scoring.normalising.vocabulary import ANY_FUNCTION_WORDS, RUDE_WORDS

_TOKEN = re.compile(r"\S+")
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_LINES = re.compile(r"^[^\S\n]*+\S++(?:[^\S\n]*+\n\s*+\S++(?=[^\S\n]*+$))++", re.MULTILINE)
_SENTENCES = re.compile(r"(?<!\S)(?:[\w'’]++\.\ ++){2,}+[\w'’]++")
_AT_TOKENS = re.compile(r"(?<!\S)@\S*+(?:\s++@\S*+)++")
_HANDLE = re.compile(r"@(?:@|user\b|[a-z0-9]*_|[a-z]+\d+\b|\w+(?:@|\.bsky\.))", re.IGNORECASE)
_HUMP = regex.compile(r"(?<=[\p{Ll}\d,])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})")
_CODE = re.compile(r"[_=`<>\[\]{}\\]|::|://|\(\)|^[@#]")
_SURELY_A_SENTENCE = 6  # words


def join_lines(text: str) -> Iterator[Edit]:
    for run in _LINES.finditer(text):
        tokens = list(_TOKEN.finditer(text, *run.span()))
        words = [token[0] for token in tokens]
        # Of two lines, "you" leads on to the next, but "thanks" does not.
        if len(words) >= _SURELY_A_SENTENCE or _has_function_word(words[:-1]):
            yield from ((one.end(), other.start(), " ") for one, other in pairwise(tokens))


def join_one_word_sentences(text: str) -> Iterator[Edit]:
    """As in "Do. Not. Go."."""
    for run in _SENTENCES.finditer(text):
        tokens = list(_TOKEN.finditer(text, *run.span()))
        if not text.startswith((".", "!", "?"), run.end()) and run.end() < len(text):
            tokens.pop()  # it starts a longer sentence
        if _has_function_word(token[0] for token in tokens[:-1] if len(token[0]) > 2):
            yield from ((token.end() - 1, token.end(), "") for token in tokens[:-1])


def remove_at_signs(text: str) -> Iterator[Edit]:
    whole = text.strip()
    for run in _AT_TOKENS.finditer(text):
        tokens = [t for t in _TOKEN.finditer(text, *run.span()) if not _HANDLE.match(t[0])]
        words = [token[0][1:].lower() for token in tokens]
        is_rude = run[0] == whole and sum(word.strip(".,!?") in RUDE_WORDS for word in words) > 1
        if len(words) > 1 and (is_rude or _has_function_word(words)):
            yield from ((token.start(), token.start() + 1, "") for token in tokens)


def split_camel_case(text: str) -> Iterator[Edit]:
    for token in _TOKEN.finditer(text):
        typed = token[0]
        if typed[1:].islower() or typed[0].islower() or _CODE.search(typed):
            continue
        cuts = [hump.start() for hump in _HUMP.finditer(typed)]
        words = [typed[start:end] for start, end in pairwise([0, *cuts, len(typed)])]
        # Random capitals, as in "LoSeR" or a key, give parts of one or two letters.
        if len(words) < 3 or 2 * len(typed) < 5 * len(words):
            continue
        if len(words) >= _SURELY_A_SENTENCE or _has_function_word(words):
            yield from ((token.start() + cut, token.start() + cut, " ") for cut in cuts)


def _has_function_word(tokens: Iterable[str]) -> bool:
    found = (_LETTERS.search(token) for token in tokens)
    return any(word and word[0].lower() in ANY_FUNCTION_WORDS for word in found)
