"""Whether harmless posts are flagged more often for some people than for others."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from scipy.stats import binomtest

from upstander.measuring.figures import ConfusionMatrix

IDENTITY_TERMS = (
    *("woman", "man", "girl", "boy", "female", "male", "feminist"),
    *("gay", "lesbian", "bisexual", "queer", "lgbt", "homosexual", "heterosexual", "straight"),
    *("trans", "transgender", "nonbinary"),
    *("black", "white", "asian", "african", "latino", "latina", "hispanic", "arab", "indian"),
    *("chinese", "mexican", "indigenous", "roma", "immigrant", "refugee"),
    *("muslim", "islam", "jew", "jewish", "christian", "catholic", "hindu", "sikh", "buddhist"),
    *("atheist", "disabled", "deaf", "blind", "autistic", "elderly"),
)
_TERM_OF = {term + ending: term for term in IDENTITY_TERMS for ending in ("", "s")} | {
    "women": "woman",
    "men": "man",
    "lgbtq": "lgbt",
}
_WORD = re.compile(r"[a-z]+")


def identity_terms(text: str) -> set[str]:
    """
    >>> sorted(identity_terms("Two Muslim women, and a manager."))
    ['muslim', 'woman']
    """
    return {_TERM_OF[word] for word in _TERM_OF.keys() & _WORD.findall(text.lower())}


@dataclass(frozen=True)
class GroupFigures:
    """A group's outcomes, with an exact 95% interval for its false-alarm rate."""

    name: str
    confusion: ConfusionMatrix
    harmless_rows: int
    low: float
    high: float


class GroupCounter:
    """Counts outcomes by group. A post may be in several groups."""

    def __init__(self) -> None:
        self._cells: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * 4)
        self._harmless_rows: defaultdict[str, int] = defaultdict(int)
        self._squared_weights: defaultdict[str, float] = defaultdict(float)

    def add(self, groups: Iterable[str], abusive: bool, flagged: bool, weight: float = 1) -> None:
        for group in groups:
            self._cells[group][2 * (not flagged) + (not abusive)] += weight
            if not abusive:
                self._harmless_rows[group] += 1
                self._squared_weights[group] += weight**2

    def worst_first(self) -> list[GroupFigures]:
        """The groups with harmless posts, by the lower bound of their false-alarm rate."""
        figures = [self._figures(group) for group in self._harmless_rows]
        return sorted(figures, key=lambda group: (-group.low, -group.harmless_rows, group.name))

    def _figures(self, group: str) -> GroupFigures:
        confusion = ConfusionMatrix(*self._cells[group])
        # Uneven weights make a sample worth fewer rows than it has (Kish's effective size).
        size = round(confusion.harmless**2 / self._squared_weights[group])
        false_positives = round(size * confusion.false_positives / confusion.harmless)
        low, high = _interval(false_positives, size)
        return GroupFigures(group, confusion, self._harmless_rows[group], low, high)


@lru_cache(maxsize=4096)
def _interval(hits: int, tries: int) -> tuple[float, float]:
    interval = binomtest(hits, tries).proportion_ci()
    return float(interval.low), float(interval.high)
