"""Cleans a batch. Compiled loops take the usual words, and only irregular ones reach Python."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from upstander.schemas.cleaning import Cleaning
from upstander.scoring.cleaning.characters import (
    APOSTROPHE,
    DIGIT,
    FIRST_FLAG_LETTER,
    FOREIGN,
    LAST_FLAG_LETTER,
    LATIN,
    kinds_of,
    without_markup,
    without_phrase_floods,
)
from upstander.scoring.cleaning.chunks import IRREGULAR, LINK, MENTION, PLAIN, Style, cut
from upstander.scoring.cleaning.dictionary import english
from upstander.scoring.cleaning.fast_path import read_simple_chunks
from upstander.scoring.cleaning.reader import WordReader, reader_for
from upstander.scoring.cleaning.suspects import mark_suspects
from upstander.scoring.cleaning.words import Words
from upstander.scoring.kernels.compiled import Codes, Flags, Indices, Keys, Kinds, compiled
from upstander.scoring.kernels.keys import SEED, KeyTable, distinct_keys, extend, mix
from upstander.scoring.normalising import normalise
from upstander.scoring.normalising.encoding import bounds_of, code_points

_STYLES = [Style(*flags) for flags in product([False, True], repeat=3)]
_SPACE, _NEWLINE, _APOSTROPHE = map(ord, " \n'")
_LONGEST_UNIT = 3  # letters, as in "90min"


def clean(texts: Sequence[str], cleaning: Cleaning) -> Words:
    """The words of posts as they were written, with spans in those texts."""
    if cleaning.version == 1:
        return split_words(texts, cleaning)
    normalised = normalise(texts)
    words = split_words(normalised.texts, cleaning)
    posts = np.repeat(np.arange(len(words)), np.diff(words.first))
    return replace(words, spans=normalised.original_spans(posts, words.spans))


def split_words(texts: Sequence[str], cleaning: Cleaning) -> Words:
    """The words of texts that are already normalised, with spans in those texts."""
    reader = reader_for(cleaning)
    words = _read(texts, cleaning, reader)
    return _rewritten(words, reader, cleaning.version) if reader.steps else words


def _read(texts: Sequence[str], cleaning: Cleaning, reader: WordReader) -> Words:
    text, bounds = "\n".join([*texts, ""]), bounds_of(texts)
    if cleaning.version == 1:
        text = without_phrase_floods(without_markup(text), bounds)
    codes = code_points(text)
    chunks = cut(codes, kinds := kinds_of(codes), bounds)

    # Each chunk's reading is a range of letters: of the text itself, or of what is put after it.
    readings, written = chunks.spans.copy(), codes[:0]
    if cleaning.language == "turkish":  # where "I" is not the capital of "i"
        chunks.forms[chunks.forms == PLAIN] = IRREGULAR
    elif cleaning.language == "english" and cleaning.unmask and cleaning.hashtags == "split":
        written = read_simple_chunks(codes, kinds, chunks, english().lexicon, readings)
    in_leet = unspaced = np.zeros(len(texts), np.bool_)
    if cleaning.version > 1 and cleaning.language == "english" and cleaning.unmask:
        in_leet, unspaced = mark_suspects(codes, kinds, chunks, readings)
    irregular = np.flatnonzero(chunks.forms == IRREGULAR)
    posts = chunks.first.searchsorted(irregular, "right") - 1
    styles = [_STYLES[n] for n in (4 * chunks.latin + 2 * in_leet + unspaced)[posts].tolist()]
    typed = [text[span] for span in map(slice, *readings[irregular].T.tolist())]
    lines, ranges = _as_lines([reader.link, reader.mention, *map(reader.read, typed, styles)])
    ranges += len(codes) + len(written)
    readings[chunks.forms == LINK], readings[chunks.forms == MENTION] = ranges[:2]
    readings[irregular] = ranges[2:]

    letters = np.concatenate([codes, written, lines])
    kinds = np.concatenate([kinds, kinds_of(letters[len(codes) :])])
    capacity = len(readings) + len(letters) - len(codes)
    places = (chunks.spans, bounds, chunks.breaks, chunks.first)
    return Words(letters, *_gather(letters, kinds, readings, capacity, *places, cleaning.version))


def _rewritten(words: Words, reader: WordReader, version: int) -> Words:
    """Python sees each distinct word of the batch once."""
    distinct = distinct_keys(words.keys)
    ranks, examples = KeyTable(distinct).find(words.keys), np.empty(len(distinct), np.int64)
    examples[ranks] = np.arange(len(ranks))
    lines = [reader.rewrite(word) for word in words.spell(examples)]
    letters, ranges = _as_lines(lines)
    capacity = int(np.array([line.count(" ") + 1 for line in lines])[ranks].sum())
    places = (words.spans, np.zeros_like(words.first), words.breaks, words.first)
    kinds = kinds_of(letters)
    return Words(letters, *_gather(letters, kinds, ranges[ranks], capacity, *places, version))


def _as_lines(lines: list[str]) -> tuple[Codes, Indices]:
    """Their letters, and where each line starts and ends."""
    letters = code_points("\n".join([*lines, ""])).copy()
    ends = np.flatnonzero(letters == _NEWLINE)
    return letters, np.column_stack([np.append(0, ends + 1)[:-1], ends])


@compiled
def _gather(
    letters: Codes,
    kinds: Kinds,
    readings: Indices,
    capacity: int,
    chunk_spans: Indices,
    bounds: Indices,
    chunk_breaks: Kinds,
    first_chunks: Indices,
    version: int,
) -> tuple[Indices, Indices, Keys, Kinds, Flags, Indices]:
    """Lower-case the letters, and part each chunk's reading into words at its spaces."""
    for at in range(len(letters)):
        letter = letters[at] | (0x20 if kinds[at] == LATIN else 0)
        letters[at] = _APOSTROPHE if kinds[at] == APOSTROPHE else letter
    spellings, spans = np.empty((capacity, 2), np.int64), np.empty((capacity, 2), np.int64)
    keys, breaks = np.empty(capacity, np.uint64), np.empty(capacity, np.uint8)
    alphabetic, first = np.empty(capacity, np.bool_), np.empty(len(bounds), np.int64)
    count = first[0] = 0
    for post in range(len(bounds) - 1):
        pending_break = 0
        for chunk in range(first_chunks[post], first_chunks[post + 1]):
            start, end = readings[chunk, 0], readings[chunk, 1]
            pending_break = max(pending_break, chunk_breaks[chunk])  # a dropped word hands it on
            while start < end:
                at, key = start, SEED
                while at < end and letters[at] != _SPACE:
                    key = extend(key, letters[at])
                    at += 1
                spellings[count, 0], spellings[count, 1] = start, at
                spans[count, 0] = chunk_spans[chunk, 0] - bounds[post]
                spans[count, 1] = chunk_spans[chunk, 1] - bounds[post]
                keys[count], breaks[count] = mix(key), pending_break
                is_flag = FIRST_FLAG_LETTER <= letters[start] <= LAST_FLAG_LETTER
                alphabetic[count] = kinds[start] >= LATIN and not is_flag
                if kinds[start] == DIGIT and version > 1:  # "2个白痴" and "4seniors" are words
                    latin = foreign = 0
                    for place in range(start, at):
                        latin += kinds[place] == LATIN
                        foreign += kinds[place] == FOREIGN
                    alphabetic[count] = latin > _LONGEST_UNIT or foreign > 0
                count, start, pending_break = count + 1, at + 1, 0
        first[post + 1] = count
    return spellings[:count], spans[:count], keys[:count], breaks[:count], alphabetic[:count], first
