"""Matches a policy's terms in posts. Blocked terms flag a post, and allowed ones are taken out."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from upstander.schemas.policy import Policy
from upstander.scoring.policy.boundaries import is_whole
from upstander.scoring.policy.index import EVERYWHERE, Listed, TermIndex
from upstander.scoring.policy.spelling import spells
from upstander.scoring.policy.terms import STARRED_WORD, UNSPACED, plain
from upstander.text.disguises.dictionary import Dictionary, english
from upstander.text.kernels.arrays import Indices, as_codes
from upstander.text.normalising.edits import Changes, Edit, apply
from upstander.text.normalising.normaliser import Prepared, normalise

_LIGATURE = re.compile("[ﬀ-ﬆ]")
_SHORTENED = re.compile(f"{STARRED_WORD.pattern}|{_LIGATURE.pattern}")
_NEAR = 40  # characters


class Match(NamedTuple):
    """A term in the original post. `pieces` are where its characters are, without any markup."""

    start: int
    end: int
    listed: Listed
    pieces: list[tuple[int, int]]


class Matched(NamedTuple):
    texts: list[str]  # for the model, so without the allowed terms
    removals: Changes  # the way back to the original texts
    matches: dict[int, list[Match]]  # by post, of those that have any


@lru_cache(maxsize=2)  # the live policy, and the one that it replaces
def index_of(policy: Policy) -> TermIndex:
    return TermIndex(policy)


def match_terms(index: TermIndex, texts: Sequence[str], sections: Indices) -> Matched:
    """Match in three steps.

    1. Find all terms, and resolve their overlaps.
    2. Take out the allowed ones.
    3. Search those posts again, so that an allowed term can't break up a blocked phrase.
    """
    texts = Prepared(texts, normalise(texts))
    matches = _find_terms(index, texts, sections)
    posts = [post for post in sorted(matches) if _allowed(matches[post])]
    matches |= {post: _without_overlaps(matches[post]) for post in posts}
    rest, in_turn = list(texts), map(matches.__getitem__, posts)
    removals = apply(lambda text: _removals(text, next(in_turn)), rest, posts)
    if not posts:
        return Matched(texts, removals, matches)

    shortened = [rest[post] for post in posts]
    for place, found in _find_terms(index, shortened, sections[posts]).items():
        post, blocked = posts[place], _blocked(_without_overlaps(found))
        spans = np.array([(match.start, match.end) for match in blocked], np.int64).reshape(-1, 2)
        removals.undo(np.full(len(spans), post), spans)
        known = {match.listed for match in matches[post]}
        matches[post] += [
            match._replace(start=start, end=end)
            for match, (start, end) in zip(blocked, spans.tolist(), strict=True)
            if match.listed not in known
        ]
    return Matched(rest, removals, matches)


@cache
def warm_up_matching() -> None:
    """Compile now, so that a program can take its first policy at once."""
    index = TermIndex(Policy(allow=("warm",), block=("soon",)))
    match_terms(index, ["<b>Warm</b> u p s o o n"], np.array([EVERYWHERE]))


def _find_terms(
    index: TermIndex, texts: Sequence[str], sections: Indices
) -> dict[int, list[Match]]:
    """The matches of each post that has any, among the terms that hold in its section."""
    if not texts:
        return {}
    normalised = normalise(texts)
    read = list(normalised.texts)
    shortened = [
        post
        for post, text in enumerate(read)
        if "*" in text or (not text.isascii() and _LIGATURE.search(text))
    ]
    spelt_out = apply(partial(_spell_out, index.words), read, shortened)

    found = list(_confirmed(index, index.candidates(*as_codes(read), sections), read, sections))
    # Where a post was edited, each character is traced back, as markup may lie between any two.
    edited = [row for row in found if read[row[0]] is not texts[row[0]]]
    places = [(post, at, at + 1) for post, start, end, _ in edited for at in range(start, end)]
    rows = np.array(places, np.int64).reshape(-1, 3)
    posts, spans = rows[:, 0].copy(), rows[:, 1:].copy()
    spelt_out.undo(posts, spans)
    traced = zip(*normalised.original_spans(posts, spans).T.tolist(), strict=True)

    matches: dict[int, list[Match]] = {}
    for post, start, end, listed in found:
        pieces = [(start, end)]
        if read[post] is not texts[post]:
            # A space may stand for a whole tag, with words of its own in its attributes.
            characters = zip(read[post][start:end], traced, strict=False)
            pieces = [span for character, span in characters if not character.isspace()]
            start, end = min(pieces)[0], max(pieces)[1]
        matches.setdefault(post, []).append(Match(start, end, listed, pieces))
    return matches


def _spell_out(term_words: Dictionary, text: str) -> Iterator[Edit]:
    """Spell out starred words and ligatures, in which a character is not one known letter."""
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
    for post, start, end, skeleton, section in zip(*columns, strict=True):
        text = texts[post]
        is_latin = text.isascii() or _is_mostly_latin(text[max(start - _NEAR, 0) : end + _NEAR])
        for listed in index.terms(skeleton, section):
            term = listed.term
            if (
                spells(text[start:end], term, listed.blocks, is_latin)
                and start >= ends.get((post, listed), 0)
                and text.endswith(term.prefix, 0, start)
                and text.startswith(term.suffix, end)
                and is_whole(text, start, end)
            ):
                ends[post, listed] = end
                yield post, start - len(term.prefix), end + len(term.suffix), listed


def _is_mostly_latin(text: str) -> bool:
    return 2 * len(text.encode("ascii", "ignore")) > len(text) + text.count(" ")


def _without_overlaps(matches: list[Match]) -> list[Match]:
    """Drop the blocked terms that are inside allowed ones. A community's rule comes first."""
    local = [match for match in matches if match.listed.section != EVERYWHERE]
    shared = [match for match in matches if match.listed.section == EVERYWHERE]
    blocked = _outside(_blocked(local), allowed := _allowed(local))
    starts = sorted(match.start for match in blocked)
    for match in _allowed(shared):
        if bisect_left(starts, match.start) == bisect_left(starts, match.end):
            allowed.append(match)
    blocked += _outside(_blocked(shared), allowed)
    return sorted(allowed + blocked, key=lambda match: (match.start, match.end))


def _allowed(matches: list[Match]) -> list[Match]:
    return [match for match in matches if not match.listed.blocks]


def _blocked(matches: list[Match]) -> list[Match]:
    return [match for match in matches if match.listed.blocks]


def _outside(blocked: list[Match], allowed: list[Match]) -> list[Match]:
    """The blocked terms that lie in no allowed one. Markup between its words is outside it."""
    spans = _covered(allowed)
    starts, ends = [start for start, _ in spans], [0, *(end for _, end in spans)]
    return [
        match
        for match in blocked
        if any(end > ends[bisect_right(starts, start)] for start, end in match.pieces)
    ]


def _covered(matches: Iterable[Match]) -> list[list[int]]:
    """The stretches that their pieces cover, in order."""
    spans: list[list[int]] = []
    for start, end in sorted(piece for match in matches for piece in match.pieces):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    return spans


def _removals(text: str, matches: list[Match]) -> Iterator[Edit]:
    """Take out the allowed terms. A space keeps their neighbours apart, in a spaced script."""
    for start, end in _covered(_allowed(matches)):
        neighbours = (text[start - 1 : start] + text[end : end + 1]).strip()
        would_touch = len(neighbours) == 2 and not all(map(UNSPACED.match, neighbours))
        yield start, end, " " if would_touch else ""
