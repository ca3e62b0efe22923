"""Finds a policy's terms in posts: a quick search by skeleton, and then a check of each find."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from upstander.scoring.policy.boundaries import is_whole
from upstander.scoring.policy.index import Listed, TermIndex
from upstander.scoring.policy.letters import plain
from upstander.scoring.policy.spelling import spells
from upstander.scoring.policy.terms import STARRED_WORD
from upstander.text.cleaning.dictionary import Dictionary, english
from upstander.text.kernels.compiled import Indices
from upstander.text.normalising.edits import Edit, apply
from upstander.text.normalising.encoding import as_codes
from upstander.text.normalising.normaliser import Prepared

_LIGATURE = re.compile("[ﬀ-ﬆ]")
_SHORTENED = re.compile(f"{STARRED_WORD.pattern}|{_LIGATURE.pattern}")
_NEAR = 40  # characters


class Match(NamedTuple):
    """`pieces` are where its characters are in the original post, which leaves out any markup."""

    start: int
    end: int
    listed: Listed
    pieces: list[tuple[int, int]]


def find_terms(index: TermIndex, texts: Prepared, sections: Indices) -> dict[int, list[Match]]:
    """The matches of each post that has any, among the terms that hold in its section."""
    if not texts:
        return {}
    normalised = texts.normalised
    read = list(normalised.texts)
    shortened = [
        post
        for post, text in enumerate(read)
        if "*" in text or (not text.isascii() and _LIGATURE.search(text))
    ]
    spelt_out = apply(partial(_spell_out, index.words), read, shortened)

    found = list(_confirmed(index, index.candidates(*as_codes(read), sections), read, sections))
    # Where a post was edited, each character is traced back, as markup may lie between any two.
    edited = [one for one in found if read[one[0]] is not texts[one[0]]]
    places = [(post, at, at + 1) for post, start, end, _ in edited for at in range(start, end)]
    rows = np.array(places, np.int64).reshape(-1, 3)
    own, spans = rows[:, 0].copy(), rows[:, 1:].copy()
    spelt_out.undo(own, spans)
    traced = zip(*normalised.original_spans(own, spans).T.tolist(), strict=True)

    matches: dict[int, list[Match]] = {}
    for post, start, end, listed in found:
        pieces = [(start, end)]
        if read[post] is not texts[post]:
            # A space may stand for a whole tag, with words of its own in its attributes.
            each = zip(read[post][start:end], traced, strict=False)
            pieces = [span for character, span in each if not character.isspace()]
            start, end = min(pieces)[0], max(pieces)[1]
        matches.setdefault(post, []).append(Match(start, end, listed, pieces))
    return matches


def _spell_out(term_words: Dictionary, text: str) -> Iterator[Edit]:
    """Stars and ligatures, where one character is not one known letter."""
    for found in _SHORTENED.finditer(text):
        if _LIGATURE.match(found[0]):
            yield *found.span(), plain(found[0])
        elif word := english().find(found[0]) or term_words.find(found[0]):
            yield *found.span(), word


def _confirmed(
    index: TermIndex, candidates: Indices, texts: Sequence[str], sections: Indices
) -> Iterator[tuple[int, int, int, Listed]]:
    ends: dict[tuple[int, Listed], int] = {}  # so that a term's matches never overlap
    columns = (*candidates.T.tolist(), sections[candidates[:, 0]].tolist())
    for post, start, end, skeleton, key, section in zip(*columns, strict=True):
        text = texts[post]
        typed = text[start:end]
        is_latin = text.isascii() or _is_mostly_latin(text[max(start - _NEAR, 0) : end + _NEAR])
        for listed in index.terms(skeleton, section):
            term = listed.term
            if not spells(typed, term, listed.blocks, is_latin):
                index.learn_if_innocent(typed, skeleton, key)
            elif (
                start >= ends.get((post, listed), 0)
                and text.endswith(term.prefix, 0, start)
                and text.startswith(term.suffix, end)
                and is_whole(text, start, end)
            ):
                ends[post, listed] = end
                yield post, start - len(term.prefix), end + len(term.suffix), listed


def _is_mostly_latin(text: str) -> bool:
    return 2 * len(text.encode("ascii", "ignore")) > len(text) + text.count(" ")
