"""A policy on top of one model: the thresholds in force, and what it finds in a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Final, Self

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.decision import Rule
from upstander.schemas.policy import BLOCKED_TERM, Policy, community_key
from upstander.schemas.post import Post
from upstander.scoring.deciding import threshold_row
from upstander.scoring.policy.index import EVERYWHERE, Listed
from upstander.scoring.policy.matcher import Match, Matched, index_of, match_terms
from upstander.text.kernels.arrays import Flags, Indices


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

    def thresholds_in(self, community: str | None) -> Mapping[str, float]:
        return self.thresholds[self._section_of(community)]

    def apply(self, posts: Sequence[Post]) -> tuple[Matched, "Findings"]:
        """The texts for the model to score, and what the policy finds in the posts."""
        sections = np.array([self._section_of(post.community) for post in posts], np.int64)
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

    def _section_of(self, community: str | None) -> int:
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
