"""Cleans a batch. Compiled loops take the usual words, and only odd ones reach Python."""

from collections.abc import Sequence

import numpy as np

from upstander.schemas.cleaning import Cleaning
from upstander.scoring.cleaning.characters import (
    APOSTROPHE,
    LATIN,
    code_points,
    kinds_of,
    without_markup,
)
from upstander.scoring.cleaning.chunks import LINK, MENTION, ODD, PLAIN, cut
from upstander.scoring.cleaning.dictionary import english
from upstander.scoring.cleaning.shortcuts import take_shortcuts
from upstander.scoring.cleaning.speller import Speller, speller_for
from upstander.scoring.cleaning.words import Words
from upstander.scoring.kernels.compiled import Codes, Flags, Indices, Keys, Kinds, compiled
from upstander.scoring.kernels.keys import SEED, KeyTable, distinct_keys, extend, mix

_SPACE, _NEWLINE, _APOSTROPHE = map(ord, " \n'")


def clean(texts: Sequence[str], cleaning: Cleaning) -> Words:
    speller = speller_for(cleaning)
    words = _read(texts, cleaning, speller)
    return _rewritten(words, speller) if speller.steps else words


def _read(texts: Sequence[str], cleaning: Cleaning, speller: Speller) -> Words:
    text = without_markup("\n".join([*texts, ""]))
    bounds = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1, out=bounds[1:])
    codes = code_points(text)
    chunks = cut(codes, kinds := kinds_of(codes), bounds)

    # Each chunk's reading is a range of letters: of the text itself, or of what is put after it.
    readings, written = chunks.spans.copy(), codes[:0]
    if cleaning.language == "turkish":  # where "I" is not the capital of "i"
        chunks.forms[chunks.forms == PLAIN] = ODD
    elif cleaning.language == "english" and cleaning.unmask and cleaning.hashtags == "split":
        written = take_shortcuts(codes, kinds, chunks, english().lexicon, readings)
    odd = np.flatnonzero(chunks.forms == ODD)
    latin = chunks.latin[chunks.first.searchsorted(odd, "right") - 1].tolist()
    typed = [text[span] for span in map(slice, *readings[odd].T.tolist())]
    lines, ranges = _as_lines([speller.link, speller.mention, *map(speller.read, typed, latin)])
    ranges += len(codes) + len(written)
    readings[chunks.forms == LINK], readings[chunks.forms == MENTION] = ranges[:2]
    readings[odd] = ranges[2:]

    letters = np.concatenate([codes, written, lines])
    kinds = np.concatenate([kinds, kinds_of(letters[len(codes) :])])
    room = len(readings) + len(letters) - len(codes)
    places = (chunks.spans, bounds, chunks.opens, chunks.first)
    return Words(letters, *_gather(letters, kinds, readings, room, *places))


def _rewritten(words: Words, speller: Speller) -> Words:
    """Python sees each distinct word of the batch once."""
    distinct = distinct_keys(words.keys)
    ranks, examples = KeyTable(distinct).find(words.keys), np.empty(len(distinct), np.int64)
    examples[ranks] = np.arange(len(ranks))
    lines = [speller.rewrite(word) for word in words.spell(examples)]
    letters, ranges = _as_lines(lines)
    room = int(np.array([line.count(" ") + 1 for line in lines])[ranks].sum())
    places = (words.spans, np.zeros_like(words.first), words.opens, words.first)
    return Words(letters, *_gather(letters, kinds_of(letters), ranges[ranks], room, *places))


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
    room: int,
    chunk_spans: Indices,
    bounds: Indices,
    chunk_opens: Kinds,
    first_chunks: Indices,
) -> tuple[Indices, Indices, Keys, Kinds, Flags, Indices]:
    """Lower-case the letters, and part each chunk's reading into words at its spaces."""
    for at in range(len(letters)):
        letter = letters[at] | (0x20 if kinds[at] == LATIN else 0)
        letters[at] = _APOSTROPHE if kinds[at] == APOSTROPHE else letter
    spellings, spans = np.empty((room, 2), np.int64), np.empty((room, 2), np.int64)
    keys, opens = np.empty(room, np.uint64), np.empty(room, np.uint8)
    spoken, first = np.empty(room, np.bool_), np.empty(len(bounds), np.int64)
    count = first[0] = 0
    for post in range(len(bounds) - 1):
        opening = 0
        for chunk in range(first_chunks[post], first_chunks[post + 1]):
            start, end = readings[chunk, 0], readings[chunk, 1]
            opening = max(opening, chunk_opens[chunk])  # a dropped word hands it on
            while start < end:
                at, key = start, SEED
                while at < end and letters[at] != _SPACE:
                    key = extend(key, letters[at])
                    at += 1
                spellings[count, 0], spellings[count, 1] = start, at
                spans[count, 0] = chunk_spans[chunk, 0] - bounds[post]
                spans[count, 1] = chunk_spans[chunk, 1] - bounds[post]
                keys[count], opens[count], spoken[count] = mix(key), opening, kinds[start] >= LATIN
                count, start, opening = count + 1, at + 1, 0
        first[post + 1] = count
    return spellings[:count], spans[:count], keys[:count], opens[:count], spoken[:count], first
