"""What a policy's terms do to posts: blocked ones flag, and allowed ones are taken out."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from upstander.schemas.policy import Policy
from upstander.scoring.policy.finding import Match, find_terms
from upstander.scoring.policy.index import TermIndex
from upstander.scoring.policy.kernels.outlines import EVERYWHERE
from upstander.scoring.policy.letters import UNSPACED
from upstander.text.kernels.compiled import Indices
from upstander.text.normalising.edits import Changes, Edit, apply
from upstander.text.normalising.normaliser import Prepared, normalise


class Matched(NamedTuple):
    texts: list[str]  # for the model, so without the allowed terms
    removals: Changes  # the way back to the original texts
    matches: dict[int, list[Match]]  # by post, of those that have any


@lru_cache(maxsize=2)  # the live policy, and the one that it replaces
def index_of(policy: Policy) -> TermIndex:
    return TermIndex(policy)


def match(index: TermIndex, texts: Sequence[str], sections: Indices) -> Matched:
    """Match in three steps.

    1. Find all terms, and settle those that overlap.
    2. Take out the allowed ones.
    3. Search those posts again, so that an allowed term can't break up a blocked phrase.
    """
    normalised = normalise(texts)
    matches = find_terms(index, Prepared(texts, normalised), sections)
    posts = sorted({post for post, found in matches.items() for m in found if not m.listed.blocks})
    matches |= {post: _settled(matches[post]) for post in posts}
    rest, each = list(texts), map(matches.__getitem__, posts)
    removals = apply(lambda text: _removals(text, next(each)), rest, posts)
    if not posts:
        return Matched(Prepared(texts, normalised), removals, matches)

    shortened = [rest[post] for post in posts]
    again = Prepared(shortened, normalise(shortened))
    for place, found in find_terms(index, again, sections[posts]).items():
        post, blocked = posts[place], [one for one in _settled(found) if one.listed.blocks]
        spans = np.array([(one.start, one.end) for one in blocked], np.int64).reshape(-1, 2)
        removals.undo(np.full(len(spans), post), spans)
        known = {one.listed for one in matches[post]}
        matches[post] += [
            one._replace(start=start, end=end)
            for one, (start, end) in zip(blocked, spans.tolist(), strict=True)
            if one.listed not in known
        ]
    return Matched(Prepared(rest, normalised.replacing(posts, again.normalised)), removals, matches)


@cache
def warm_up_matching() -> None:
    """Compile now, so that a program can take its first policy at once."""
    index = TermIndex(Policy(allow=("warm",), block=("soon",)))
    match(index, ["<b>Warm</b> u p s o o n"], np.array([EVERYWHERE]))


def _settled(matches: list[Match]) -> list[Match]:
    """An allowed term excuses the blocked terms inside it, but a community's rule comes first."""
    own = [one for one in matches if one.listed.section != EVERYWHERE]
    shared = [one for one in matches if one.listed.section == EVERYWHERE]
    own_allowed = [one for one in own if not one.listed.blocks]
    own_blocked = _outside([one for one in own if one.listed.blocks], own_allowed)
    starts = sorted(one.start for one in own_blocked)
    allowed = own_allowed + [
        one
        for one in shared
        if not one.listed.blocks and bisect_left(starts, one.start) == bisect_left(starts, one.end)
    ]
    blocked = own_blocked + _outside([one for one in shared if one.listed.blocks], allowed)
    return sorted(allowed + blocked, key=lambda one: one[:2])


def _outside(blocked: list[Match], allowed: list[Match]) -> list[Match]:
    """The blocked terms that lie in no allowed one. Markup between its words is outside it."""
    spans = _covered(allowed)
    starts, ends = [start for start, _ in spans], [0, *(end for _, end in spans)]
    return [
        one
        for one in blocked
        if any(end > ends[bisect_right(starts, start)] for start, end in one.pieces)
    ]


def _covered(matches: Iterable[Match]) -> list[list[int]]:
    """The stretches that their pieces cover, in order."""
    spans: list[list[int]] = []
    for start, end in sorted(piece for one in matches for piece in one.pieces):
        if spans and start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    return spans


def _removals(text: str, matches: list[Match]) -> Iterator[Edit]:
    """A space keeps a term's neighbours apart, unless their script has none."""
    for start, end in _covered(one for one in matches if not one.listed.blocks):
        neighbours = (text[start - 1 : start] + text[end : end + 1]).strip()
        would_touch = len(neighbours) == 2 and not all(map(UNSPACED.match, neighbours))
        yield start, end, " " if would_touch else ""
