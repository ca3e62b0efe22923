"""Finds a policy's terms in posts."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from upstander.schemas.cleaning import Cleaning
from upstander.schemas.policy import Policy
from upstander.scoring.cleaning import clean
from upstander.scoring.kernels.compiled import Indices

EVERYWHERE = 0  # the section whose rules hold for every post


class Match(NamedTuple):
    start: int
    end: int
    term: str
    blocks: bool
    section: int


class Matcher:
    def __init__(self, policy: Policy) -> None:
        self._terms: dict[tuple[int, str], list[tuple[list[str], str, bool]]] = defaultdict(list)
        for number, section in enumerate(policy.sections.values()):
            for terms, blocks in ((section.allow, False), (section.block, True)):
                for term, words in zip(terms, clean(terms, Cleaning()).lists(), strict=True):
                    self._terms[number, "".join(words[:1])].append((words, term, blocks))

    def read(
        self, texts: Sequence[str], sections: Indices
    ) -> tuple[Sequence[str], dict[int, list[Match]]]:
        """The texts with allowed terms blanked out, and the matches of each post that has any."""
        cleaned, blanked = clean(texts, Cleaning()), list(texts)
        matches: dict[int, list[Match]] = {}
        for post, words in enumerate(cleaned.lists()):
            spans = cleaned.spans[cleaned.first[post] : cleaned.first[post + 1]].tolist()
            for section in {EVERYWHERE, int(sections[post])}:
                for at, word in enumerate(words):
                    for wanted, term, blocks in self._terms.get((section, word), ()):
                        if words[at : at + len(wanted)] == wanted:
                            start, end = spans[at][0], spans[at + len(wanted) - 1][1]
                            match = Match(start, end, term, blocks, section)
                            matches.setdefault(post, []).append(match)
                            if not blocks:
                                blanked[post] = (
                                    blanked[post][:start].ljust(end) + blanked[post][end:]
                                )
        return blanked, matches


@lru_cache(maxsize=2)  # the live policy, and the one that it replaces
def matcher_for(policy: Policy) -> Matcher:
    return Matcher(policy)
