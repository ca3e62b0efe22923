"""Cleans a batch. Compiled loops take the usual words, and only odd ones reach Python."""

from collections.abc import Sequence

import numpy as np

from schemas.cleaning import Cleaning
from scoring.cleaning.characters import APOSTROPHE, LATIN, code_points, kinds_of, without_markup
from scoring.cleaning.chunks import LINK, MENTION, ODD, PLAIN, Chunks, cut
from scoring.cleaning.dictionary import english
from scoring.cleaning.shortcuts import take_shortcuts
from scoring.cleaning.speller import speller_for
from scoring.cleaning.words import Words
from scoring.compiled import Codes, Flags, Indices, Keys, Kinds, compiled
from scoring.keys import SEED, extend, mix

_SPACE, _NEWLINE, _APOSTROPHE = map(ord, " \n'")


def clean(texts: Sequence[str], cleaning: Cleaning) -> Words:
    speller = speller_for(cleaning)
    text = without_markup("\n".join([*texts, ""]))
    bounds = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1, out=bounds[1:])
    codes = code_points(text)
    chunks = cut(codes, kinds := kinds_of(codes), bounds)

    # Each chunk's reading is a range of letters: of the text itself, or of what is put after it.
    readings = np.column_stack([chunks.starts, chunks.ends])
    letters = [codes]
    if speller.allows_shortcuts:
        letters.append(take_shortcuts(codes, kinds, chunks, english().lexicon, readings))
    if speller.changes_plain_words:
        chunks.forms[chunks.forms == PLAIN] = ODD
    odd = np.flatnonzero(chunks.forms == ODD)
    latin = chunks.latin[chunks.first.searchsorted(odd, "right") - 1].tolist()
    typed = [text[span] for span in map(slice, *readings[odd].T.tolist())]
    lines = [speller.link, speller.mention, *map(speller.read, typed, latin), ""]
    offset = sum(map(len, letters))
    letters.append(code_points("\n".join(lines)))

    ends = offset + np.flatnonzero(letters[-1] == _NEWLINE)
    ranges = np.column_stack([np.append(offset, ends[:-1] + 1), ends])
    readings[chunks.forms == LINK], readings[chunks.forms == MENTION] = ranges[:2]
    readings[odd] = ranges[2:]
    all_letters = np.concatenate(letters)
    kinds = np.concatenate([kinds, kinds_of(all_letters[len(codes) :])])
    return Words(all_letters, *_gather(all_letters, kinds, bounds, chunks, readings))


@compiled
def _gather(
    letters: Codes, kinds: Kinds, bounds: Indices, chunks: Chunks, readings: Indices
) -> tuple[Indices, Indices, Keys, Kinds, Flags, Indices]:
    """Lower-case the letters, and part each chunk's reading into words at its spaces."""
    for at in range(len(letters)):
        letter = letters[at] | (0x20 if kinds[at] == LATIN else 0)
        letters[at] = _APOSTROPHE if kinds[at] == APOSTROPHE else letter
    starts, ends, _, chunk_opens, first_chunks, _ = chunks
    room = len(starts) + len(letters) - bounds[-1]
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
                spans[count, 0] = starts[chunk] - bounds[post]
                spans[count, 1] = ends[chunk] - bounds[post]
                keys[count], opens[count], spoken[count] = mix(key), opening, kinds[start] >= LATIN
                count, start, opening = count + 1, at + 1, 0
        first[post + 1] = count
    return spellings[:count], spans[:count], keys[:count], opens[:count], spoken[:count], first
