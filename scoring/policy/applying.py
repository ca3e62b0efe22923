"""A policy on top of one model: the thresholds in force, and what it finds in a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.policy import BLOCKED_TERM, Policy, community_key
from upstander.scoring.deciding import threshold_row
from upstander.scoring.policy.finding import Match
from upstander.scoring.policy.index import Listed
from upstander.scoring.policy.kernels.outlines import EVERYWHERE
from upstander.scoring.policy.matching import Matched, index_of, match
from upstander.text.kernels.compiled import Flags, Indices

_CACHED_NAMES = 2**14


class _Sections(dict[str | None, int]):
    """The section of each community that was met lately, by its name as posts spell it."""

    def __init__(self, policy: Policy) -> None:
        self._numbers = {community_key(name): n for n, name in enumerate(policy.communities, 1)}

    def __missing__(self, name: str | None) -> int:
        if len(self) >= _CACHED_NAMES:
            self.clear()
        section = EVERYWHERE if name is None else self._numbers.get(community_key(name), EVERYWHERE)
        self[name] = section
        return section


class AppliedPolicy:
    """Sections are numbered in the order of `Policy.sections`."""

    def __init__(self, policy: Policy, classes: Sequence[str], own: Mapping[str, float]) -> None:
        self.version = policy.version
        self.communities = list(policy.sections)
        self._sections = _Sections(policy)
        self._index = index_of(policy)
        self._set = [section.thresholds_for(classes) for section in policy.sections.values()]
        self.thresholds = list(policy.thresholds_in_force(classes, own).values())
        self._term_rules: dict[Listed, dict[str, Any]] = {}
        self.table = np.array([threshold_row(classes, one) for one in self.thresholds])

    def thresholds_in(self, community: str | None) -> Mapping[str, float]:
        return self.thresholds[self._sections[community]]

    def read(
        self, texts: Sequence[str], communities: Sequence[str | None]
    ) -> tuple[Matched, "Findings"]:
        """The texts for the model to score, and what the policy finds in the posts."""
        sections = np.fromiter(map(self._sections.__getitem__, communities), np.int64, len(texts))
        matched = match(self._index, texts, sections)
        return matched, Findings(self, sections, matched.matches)

    def threshold_rule(self, section: int, name: str) -> dict[str, Any]:
        """The rule that sets a class's threshold in a section, or turns the class off."""
        setter = section if name in self._set[section] else EVERYWHERE
        kind = "threshold" if name in self._set[setter] else "model_threshold"
        return _rule(kind, name, None, self.thresholds[section].get(name), self.communities[setter])

    def term_rule(self, listed: Listed) -> dict[str, Any]:
        if not (rule := self._term_rules.get(listed)):
            kind, name = ("block", BLOCKED_TERM) if listed.blocks else ("allow", None)
            rule = _rule(kind, name, listed.written, None, self.communities[listed.section])
            self._term_rules[listed] = rule
        return rule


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
        return sorted({(one.start, one.end, BLOCKED_TERM) for one in found if one.listed.blocks})

    def rules(self, row: int, classes: Sequence[str]) -> list[dict[str, Any]]:
        """The fields of each `Rule` that fired, given the classes that reached their thresholds."""
        rules = list(map(self.policy.threshold_rule, repeat(self.sections.item(row)), classes))
        if found := self.matches.get(row):
            rules += map(self.policy.term_rule, {one.listed: None for one in found})
        return rules

    def _have(self, *, blocks: bool) -> Flags:
        have = np.zeros(len(self.sections), np.bool_)
        each = self.matches.items()
        have[[row for row, found in each for one in found if one.listed.blocks == blocks]] = True
        return have


def _rule(
    kind: str, name: str | None, term: str | None, threshold: float | None, community: str | None
) -> dict[str, Any]:
    return {
        "kind": kind,
        "class": name,
        "term": term,
        "threshold": threshold,
        "community": community,
    }
