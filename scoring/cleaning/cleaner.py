"""Cleans a batch. Compiled loops take the plain words, and only odd ones reach Python."""

from collections.abc import Sequence

import numpy as np

from schemas.cleaning import Cleaning
from scoring.cleaning.characters import (
    APOSTROPHE,
    LATIN,
    code_points,
    kinds_of,
    without_markup,
)
from scoring.cleaning.chunks import ODD, PLAIN, Chunks, cut
from scoring.cleaning.speller import speller_for
from scoring.cleaning.words import Words
from scoring.compiled import Codes, Indices, Keys, Kinds, compiled
from scoring.keys import SEED, extend, mix

_SPACE, _NEWLINE, _APOSTROPHE = map(ord, " \n'")


def clean(texts: Sequence[str], cleaning: Cleaning) -> Words:
    speller = speller_for(cleaning)
    text = without_markup("\n".join([*texts, ""]))
    bounds = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1, out=bounds[1:])
    codes = code_points(text)
    kinds = kinds_of(codes)
    chunks = cut(codes, kinds, bounds)

    if speller.changes_plain_words:
        chunks.forms[chunks.forms == PLAIN] = ODD
    odd = np.flatnonzero(chunks.forms == ODD)
    latin = chunks.latin[chunks.first.searchsorted(odd, "right") - 1]
    typed = map(
        text.__getitem__, map(slice, chunks.starts[odd].tolist(), chunks.ends[odd].tolist())
    )
    readings = [speller.link, speller.mention, *map(speller.read, typed, latin.tolist()), ""]

    respelled = code_points("\n".join(readings))
    letters = np.concatenate([codes, respelled])
    room = len(chunks.forms) + int(np.count_nonzero(respelled == _SPACE))
    line_ends = len(codes) + np.flatnonzero(respelled == _NEWLINE)
    lines = np.concatenate([[len(codes)], line_ends + 1])
    spellings, spans, keys, opens, first = _gather(letters, kinds, bounds, chunks, lines, room)
    spoken = kinds_of(letters[spellings[:, 0]]) >= LATIN
    return Words(letters, spellings, spans, keys, opens, spoken, first)


@compiled
def _gather(
    letters: Codes, kinds: Kinds, bounds: Indices, chunks: Chunks, lines: Indices, room: int
) -> tuple[Indices, Indices, Keys, Kinds, Indices]:
    """List the words: a plain chunk is lower-cased in place, and any other read from its line."""
    spellings, spans = np.empty((room, 2), np.int64), np.empty((room, 2), np.int64)
    keys, opens = np.empty(room, np.uint64), np.empty(room, np.uint8)
    first = np.empty(len(bounds), np.int64)
    count = first[0] = 0
    next_odd = ODD
    for post in range(len(bounds) - 1):
        opening = 0
        for chunk in range(chunks.first[post], chunks.first[post + 1]):
            start, end, form = chunks.starts[chunk], chunks.ends[chunk], chunks.forms[chunk]
            opening = max(opening, chunks.opens[chunk])  # a dropped word hands it on
            if form == PLAIN:
                for at in range(start, end):
                    if kinds[at] == LATIN:
                        letters[at] |= 0x20
                    elif kinds[at] == APOSTROPHE:
                        letters[at] = _APOSTROPHE
            else:
                line = next_odd if form == ODD else np.int64(form)
                next_odd += form == ODD
                start, end = lines[line], lines[line + 1] - 1
            while start < end:
                at, key = start, SEED
                while at < end and letters[at] != _SPACE:
                    key = extend(key, letters[at])
                    at += 1
                spellings[count, 0], spellings[count, 1] = start, at
                spans[count, 0] = chunks.starts[chunk] - bounds[post]
                spans[count, 1] = chunks.ends[chunk] - bounds[post]
                keys[count], opens[count] = mix(key), opening
                count, start, opening = count + 1, at + 1, 0
        first[post + 1] = count
    return spellings[:count], spans[:count], keys[:count], opens[:count], first
