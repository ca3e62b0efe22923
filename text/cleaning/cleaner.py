"""Cleans a batch. Compiled loops take the usual words, and only irregular ones reach Python."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from upstander.schemas.cleaning import Cleaning
from upstander.text.cleaning.characters import (
    DIGIT,
    FIRST_FLAG_LETTER,
    FOREIGN,
    LAST_FLAG_LETTER,
    LATIN,
    kinds_of,
    plain_code,
    without_markup,
    without_phrase_floods,
)
from upstander.text.cleaning.chunks import IRREGULAR, LINK, PLAIN, Chunks, Style, cut
from upstander.text.cleaning.fast_path import read_simple_chunks
from upstander.text.cleaning.other_scripts import mark_unchanged_words
from upstander.text.cleaning.reader import WordReader, reader_for
from upstander.text.cleaning.suspects import mark_suspects
from upstander.text.cleaning.words import Words
from upstander.text.kernels.compiled import Codes, Flags, Indices, Keys, Kinds, between, compiled
from upstander.text.kernels.keys import SEED, KeyTable, distinct_keys, extend, mix
from upstander.text.normalising import normalise
from upstander.text.normalising.encoding import as_codes, bounds_of, code_points

_STYLES = [Style(*flags) for flags in product([False, True], repeat=3)]
_SPACE, _NEWLINE = map(ord, " \n")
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
        written = read_simple_chunks(codes, kinds, chunks, readings)
    in_leet = unspaced = np.zeros(len(texts), np.bool_)
    if cleaning.version > 1 and cleaning.language == "english" and cleaning.unmask:
        in_leet, unspaced = mark_suspects(codes, kinds, chunks)
        mark_unchanged_words(codes, chunks)
    irregular = zip(*_irregular(chunks, in_leet, unspaced).T.tolist(), strict=True)
    read = [reader.read(text[start:end], _STYLES[style]) for start, end, style in irregular]
    lines = code_points("\n".join([reader.link, reader.mention, *read, ""]))

    letters = np.concatenate([codes, written, lines])
    kinds = np.concatenate([kinds, kinds_of(letters[len(codes) :])])
    _point_to_lines(readings, chunks.forms, lines, len(letters) - len(lines))
    return Words(letters, *_gather(letters, kinds, readings, chunks, bounds, cleaning.version))


def _rewritten(words: Words, reader: WordReader, version: int) -> Words:
    """Python sees each distinct word of the batch once."""
    distinct = distinct_keys(words.keys)
    ranks, examples = KeyTable(distinct).find(words.keys), np.empty(len(distinct), np.int64)
    examples[ranks] = np.arange(len(ranks))
    lines = [reader.rewrite(word) for word in words.spell(examples)]
    codes, bounds = as_codes(lines)
    letters = codes.copy()
    readings = np.column_stack([bounds[:-1], bounds[1:] - 1])[ranks]
    forms, latin = np.full(len(ranks), IRREGULAR, np.uint8), np.ones(len(words), np.bool_)
    chunks = Chunks(words.spans, forms, words.keys, words.breaks, words.first, latin)
    origins = np.zeros_like(words.first)
    return Words(letters, *_gather(letters, kinds_of(letters), readings, chunks, origins, version))


@compiled
def _irregular(chunks: Chunks, in_leet: Flags, unspaced: Flags) -> Indices:
    """The start, end and style of each chunk that is left for the reader."""
    spans, forms, _, _, first, latin = chunks
    rows, count, post = np.empty((len(forms), 3), np.int64), 0, 0
    for chunk in range(len(forms)):
        if forms[chunk] == IRREGULAR:
            while first[post + 1] <= chunk:
                post += 1
            rows[count, 0], rows[count, 1] = spans[chunk, 0], spans[chunk, 1]
            rows[count, 2] = 4 * latin[post] + 2 * in_leet[post] + unspaced[post]
            count += 1
    return rows[:count]


@compiled
def _point_to_lines(readings: Indices, forms: Kinds, lines: Codes, offset: int) -> None:
    """The lines read a link, a mention, and then each irregular chunk."""
    starts, count = np.full(len(lines) + 1, offset), 1
    for at in range(len(lines)):
        starts[count] = offset + at + 1
        count += lines[at] == _NEWLINE
    count = 2
    for chunk in range(len(forms)):
        if forms[chunk] <= IRREGULAR:
            line = count if forms[chunk] == IRREGULAR else 0 if forms[chunk] == LINK else 1
            readings[chunk, 0], readings[chunk, 1] = starts[line], starts[line + 1] - 1
            count += forms[chunk] == IRREGULAR


@compiled
def _gather(
    letters: Codes,
    kinds: Kinds,
    readings: Indices,
    chunks: Chunks,
    bounds: Indices,
    version: int,
) -> tuple[Indices, Indices, Keys, Kinds, Flags, Indices]:
    """Lower-case the letters, and part each chunk's reading into words at its spaces."""
    chunk_spans, forms, chunk_keys, chunk_breaks, first_chunks, _ = chunks
    for place in range(len(letters)):
        letters[place] = plain_code(letters[place], kinds[place])
    capacity = 0
    for chunk in between(0, len(readings)):
        capacity += 1 if forms[chunk] == PLAIN else readings[chunk, 1] - readings[chunk, 0]
    spellings, spans = np.empty((capacity, 2), np.int64), np.empty((capacity, 2), np.int64)
    keys, breaks = np.empty(capacity, np.uint64), np.empty(capacity, np.uint8)
    alphabetic, first = np.empty(capacity, np.bool_), np.empty(len(bounds), np.int64)
    count = first[0] = np.uint64(0)
    for post in range(len(bounds) - 1):
        pending_break, origin = np.uint8(0), bounds[post]
        for chunk in between(first_chunks[post], first_chunks[post + 1]):
            start, end = readings[chunk, 0], readings[chunk, 1]
            pending_break = max(pending_break, chunk_breaks[chunk])  # a dropped word hands it on
            while start < end:
                at, key = end, chunk_keys[chunk]
                if forms[chunk] != PLAIN:
                    at, key = start, SEED
                    while at < end and letters[np.uint64(at)] != _SPACE:
                        at, key = at + 1, extend(key, letters[np.uint64(at)])
                    key = mix(key)
                spellings[count, 0], spellings[count, 1] = start, at
                spans[count, 0] = chunk_spans[chunk, 0] - origin
                spans[count, 1] = chunk_spans[chunk, 1] - origin
                keys[count], breaks[count] = key, pending_break
                initial, kind = letters[np.uint64(start)], kinds[np.uint64(start)]
                is_flag = FIRST_FLAG_LETTER <= initial <= LAST_FLAG_LETTER
                alphabetic[count] = (kind >= LATIN) & (not is_flag)
                if kind == DIGIT and version > 1:  # "2个白痴" and "4seniors" are words
                    latin = foreign = 0
                    for place in range(start, at):
                        latin += kinds[place] == LATIN
                        foreign += kinds[place] == FOREIGN
                    alphabetic[count] = latin > _LONGEST_UNIT or foreign > 0
                count, start, pending_break = count + np.uint64(1), at + 1, np.uint8(0)
        first[post + 1] = count
    return spellings[:count], spans[:count], keys[:count], breaks[:count], alphabetic[:count], first
