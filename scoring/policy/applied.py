"""A policy on top of one model: the thresholds in force, and the terms that it finds in a batch.

Blocked terms flag a post, and allowed ones are taken out before the model reads it.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import repeat
from typing import Final, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.decision import Rule
from upstander.schemas.policy import BLOCKED_TERM, Policy, community_key
from upstander.schemas.post import Post
from upstander.scoring.deciding import threshold_row
from upstander.scoring.policy.spelling import is_whole, spells
from upstander.scoring.policy.terms import EVERYWHERE, UNSPACED, Listed, TermIndex
from upstander.text.kernels.arrays import Flags, Indices, as_codes
from upstander.text.normalising.edits import Changes, Edit, apply
from upstander.text.normalising.normaliser import Prepared, normalise

_NEAR = 40  # characters
index_of = lru_cache(maxsize=2)(TermIndex)  # the live policy's, and the latest other one's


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


class AppliedPolicy:
    """A policy over a model's `defaults`. Sections are numbered as in `Policy.sections`."""

    def __init__(
        self, policy: Policy, classes: Sequence[str], defaults: Mapping[str, float]
    ) -> None:
        self.version = policy.version
        self.communities = list(policy.sections)
        self._numbers = {community_key(name): n for n, name in enumerate(policy.communities, 1)}
        self._index = index_of(policy)
        self._set = [section.thresholds_for(classes) for section in policy.sections.values()]
        self.thresholds = list(policy.thresholds_in_force(classes, defaults).values())
        self.table = np.array([threshold_row(classes, by_class) for by_class in self.thresholds])

    def apply(self, posts: Sequence[Post]) -> tuple[Matched, "Findings"]:
        """The texts for the model to score, and what the policy finds in the posts."""
        sections = np.array([self.section_of(post.community) for post in posts], np.int64)
        matched = match_terms(self._index, [post.text for post in posts], sections)
        return matched, Findings(self, sections, matched.matches)

    def threshold_rule(self, section: int, name: str) -> Rule:
        """The rule that sets a class's threshold in a section, or turns the class off."""
        setter = section if name in self._set[section] else EVERYWHERE
        kind: Final = "threshold" if name in self._set[setter] else "model_threshold"
        return Rule(kind, name, None, self.thresholds[section].get(name), self.communities[setter])

    def term_rule(self, listed: Listed) -> Rule:
        community = self.communities[listed.section]
        if listed.blocks:
            return Rule("block", BLOCKED_TERM, listed.written, community=community)
        return Rule("allow", term=listed.written, community=community)

    def section_of(self, community: str | None) -> int:
        return self._numbers.get(community_key(community or ""), EVERYWHERE)


@dataclass(frozen=True, eq=False)
class Findings:
    """What a policy found in a batch."""

    policy: AppliedPolicy
    sections: Indices  # each post's
    matches: Mapping[int, Sequence[Match]]  # by post, of those that have any

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self | None:
        matches: dict[int, Sequence[Match]] = {}
        first = 0
        for part in parts:
            matches |= {first + row: found for row, found in part.matches.items()}
            first += len(part.sections)
        sections = [part.sections for part in parts]
        return cls(parts[0].policy, np.concatenate(sections), matches) if parts else None

    @cached_property
    def thresholds(self) -> NDArray[np.float64]:
        """Posts by classes."""
        return self.policy.table.take(self.sections, axis=0)

    @cached_property
    def blocked(self) -> Flags:
        return self._have(blocks=True)

    @cached_property
    def allowed(self) -> Flags:
        return self._have(blocks=False)

    def thresholds_of(self, row: int) -> Mapping[str, float]:
        return self.policy.thresholds[self.sections.item(row)]

    def spans(self, row: int) -> list[tuple[int, int, str]]:
        if not (found := self.matches.get(row)):
            return []
        return sorted({(*match[:2], BLOCKED_TERM) for match in found if match.listed.blocks})

    def rules(self, row: int, classes: Sequence[str]) -> list[Rule]:
        """The rules that fired, given the classes that reached their thresholds."""
        rules = list(map(self.policy.threshold_rule, repeat(self.sections.item(row)), classes))
        if found := self.matches.get(row):
            rules += map(self.policy.term_rule, {match.listed: None for match in found})
        return rules

    def _have(self, *, blocks: bool) -> Flags:
        have = np.zeros(len(self.sections), np.bool_)
        for row, found in self.matches.items():
            have[row] = any(match.listed.blocks == blocks for match in found)
        return have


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


def _find_terms(
    index: TermIndex, texts: Sequence[str], sections: Indices
) -> dict[int, list[Match]]:
    """The matches of each post that has any, among the terms that hold in its section."""
    if not texts:
        return {}
    normalised = normalise(texts)
    read = list(normalised.texts)
    spelt_out = index.spell_out(read)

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
