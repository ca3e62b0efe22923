"""Restores sentences hidden by their layout: a word a line, "@" before each word, and CamelCase.

Lists, chat, mentions and code look the same, so each step wants a sign that it has a sentence.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import regex

from upstander.text.normalising.edits import TOKEN, Edit
from upstander.text.vocabulary import ANY_FUNCTION_WORDS, PLAINLY_RUDE_WORDS, REPLIES, RUDE_WORDS

_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
_LINES = re.compile(r"^[^\S\n]*+\S++(?:[^\S\n]*+\n\s*+\S++(?=[^\S\n]*+$))++", re.MULTILINE)
_SENTENCES = re.compile(r"(?<!\S)(?:[\w'’]++\.\ ++){2,}+[\w'’]*+")
_AT_TOKENS = re.compile(r"(?<!\S)@\S*+(?:\s++@\S*+)*+")
_HANDLE = re.compile(r"@(?:@|user\b|[a-z0-9]*_|[a-z]+\d+\b|\w+(?:@|\.bsky\.))", re.IGNORECASE)
_HUMP = regex.compile(r"(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})")
_CAMEL_CASE = regex.compile(r"(?<!\S)(?![\p{Ll}@#])(?=\S+?\p{Lu})\S++")
_TWO_SMALL_LETTERS = regex.compile(r"\p{Ll}{2}")
_CODE = re.compile(r"[_=`<>\[\]{}\\]|::|://|\(\)|[@#]\w")
_SURELY_A_SENTENCE = 6  # words
_LONGEST_MEAN_WORD = 8  # in a post with no spaces, longer parts are words run together
_SENTENCE_END = re.compile(r"(?<=[A-Za-z]{3})[.!?]++(?=[A-Z])")


def join_lines(text: str) -> Iterator[Edit]:
    if _is_run_together(text, text.split()):
        return
    for run in _LINES.finditer(text):
        tokens = list(TOKEN.finditer(text, *run.span()))
        words = [token[0].lower() for token in tokens if token[0].lower() not in REPLIES]
        if all(len(word) == 1 for word in words):  # spaced letters, which cleaning joins
            continue
        if len(words) >= _SURELY_A_SENTENCE or (
            len(words) > 1 and (_has_function_word(words) or _has_rude_word(words))
        ):
            yield from ((left.end(), right.start(), " ") for left, right in pairwise(tokens))


def join_one_word_sentences(text: str) -> Iterator[Edit]:
    """Remove the inner full stops of "Do. Not. Go."."""
    for run in _SENTENCES.finditer(text):
        tokens = list(TOKEN.finditer(text, *run.span()))
        if not text.startswith((".", "!", "?"), run.end()) and run.end() < len(text):
            tokens.pop()  # it starts a longer sentence
        if _has_function_word(token[0] for token in tokens[:-1] if len(token[0]) > 2):
            yield from ((token.end() - 1, token.end(), "") for token in tokens[:-1])


def remove_at_signs(text: str) -> Iterator[Edit]:
    whole = text.strip()
    for run in _AT_TOKENS.finditer(text):
        tokens = [word for word in TOKEN.finditer(text, *run.span()) if not _HANDLE.match(word[0])]
        words = [token[0][1:].lower() for token in tokens]
        is_whole = run[0] == whole  # a post of nothing but mentions has little reason to exist
        if len(words) > 1:
            is_sentence = _has_function_word(words) or (
                is_whole and (len(words) >= _SURELY_A_SENTENCE or _has_rude_word(words))
            )
        else:
            is_sentence = is_whole and not PLAINLY_RUDE_WORDS.isdisjoint(map(_first_word, words))
        if is_sentence:
            yield from ((token.start(), token.start() + 1, "") for token in tokens)


def split_camel_case(text: str) -> Iterator[Edit]:
    is_unspaced = " " not in text
    if is_unspaced and _is_run_together(text, _HUMP.sub(" ", text).split()):
        return
    for token in _CAMEL_CASE.finditer(text):
        typed = token[0]
        if _CODE.search(typed):
            continue
        cuts = [hump.start() for hump in _HUMP.finditer(typed)]
        words = [typed[start:end] for start, end in pairwise([0, *cuts, len(typed)])]
        # Random capitals, as in "LoSeR" or a key, give parts of one or two letters.
        if len(typed) < 2 * len(words) or not _TWO_SMALL_LETTERS.search(typed):
            continue
        if len(words) > 2:
            is_sentence = (
                is_unspaced or len(words) >= _SURELY_A_SENTENCE or _has_function_word(words)
            )
        else:
            is_sentence = is_unspaced and _has_rude_word(words)
        if is_sentence:
            yield from ((token.start() + cut, token.start() + cut, " ") for cut in cuts)


def split_sentences(text: str) -> Iterator[Edit]:
    """Part the sentences of a post that has no spaces, with line ends, so it still has none."""
    if " " not in text and not _CODE.search(text):
        yield from ((end.end(), end.end(), "\n") for end in _SENTENCE_END.finditer(text))


def _is_run_together(text: str, parts: list[str]) -> bool:
    """Cleaning reads such a post better if it stays without spaces."""
    return " " not in text and sum(map(len, parts)) > _LONGEST_MEAN_WORD * len(parts)


def _has_function_word(tokens: Iterable[str]) -> bool:
    return not ANY_FUNCTION_WORDS.isdisjoint(map(_first_word, tokens))


def _has_rude_word(tokens: Iterable[str]) -> bool:
    return not RUDE_WORDS.isdisjoint(map(_first_word, tokens))


def _first_word(token: str) -> str:
    letters = _LETTERS.search(token)
    return letters[0].lower() if letters else ""
