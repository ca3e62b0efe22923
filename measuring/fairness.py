"""Whether false alarms and misses fall more often on some people than on others."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from string import ascii_lowercase
from typing import TypeAlias

from scipy.special import betaincinv

from upstander.measuring.figures import ConfusionMatrix

Interval: TypeAlias = tuple[float, float]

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
_SPELLINGS = frozenset(map(str.encode, _TERM_OF))
# Bytes are split into words several times as fast as a regular expression finds them.
_ONLY_LETTERS = bytes(byte if chr(byte) in ascii_lowercase else ord(" ") for byte in range(256))


def identity_terms(text: str) -> set[str]:
    """
    >>> sorted(identity_terms("Two Muslim women, and a manager."))
    ['muslim', 'woman']
    """
    words = text.lower().encode("ascii", "replace").translate(_ONLY_LETTERS).split()
    found = _SPELLINGS.intersection(words)
    return {_TERM_OF[word.decode()] for word in found} if found else set()


@dataclass(frozen=True)
class GroupFigures:
    """A group's outcomes, with exact 95% intervals. A rate with no rows has none."""

    name: str
    confusion: ConfusionMatrix
    harmless_rows: int
    abusive_rows: int
    false_alarm_interval: Interval | None
    recall_interval: Interval | None

    @property
    def lowest_false_alarm_rate(self) -> float:
        return self.false_alarm_interval[0] if self.false_alarm_interval else 0.0

    @property
    def highest_recall(self) -> float:
        return self.recall_interval[1] if self.recall_interval else 1.0


class GroupCounter:
    """Counts outcomes by group. A post may be in several groups."""

    def __init__(self) -> None:
        self._cells: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * 4)
        # These two are keyed by the group, and by whether the rows are abusive.
        self._rows: Counter[tuple[str, bool]] = Counter()
        self._squared_weights: defaultdict[tuple[str, bool], float] = defaultdict(float)

    def add(self, groups: Iterable[str], abusive: bool, flagged: bool, weight: float = 1) -> None:
        for group in groups:
            self._cells[group][2 * (not flagged) + (not abusive)] += weight
            self._rows[group, abusive] += 1
            self._squared_weights[group, abusive] += weight**2

    def worst_first(self) -> list[GroupFigures]:
        """Every group, by the lower bound of its false-alarm rate."""
        return sorted(
            map(self._figures, self._cells),
            key=lambda group: (-group.lowest_false_alarm_rate, -group.harmless_rows, group.name),
        )

    def _figures(self, group: str) -> GroupFigures:
        cells, squared = ConfusionMatrix(*self._cells[group]), self._squared_weights
        return GroupFigures(
            group,
            cells,
            self._rows[group, False],
            self._rows[group, True],
            _weighted_interval(cells.false_positives, cells.harmless, squared[group, False]),
            _weighted_interval(cells.true_positives, cells.abusive, squared[group, True]),
        )


def _weighted_interval(hits: float, tries: float, squared_weights: float) -> Interval | None:
    if not tries:
        return None
    # Uneven weights make a sample worth fewer rows than it has (Kish's effective size).
    size = round(tries**2 / squared_weights)
    return _interval(round(size * hits / tries), size)


def _interval(hits: int, tries: int) -> Interval:
    """Clopper and Pearson's."""
    low = betaincinv(hits, tries - hits + 1, 0.025) if hits else 0
    high = betaincinv(hits + 1, tries - hits, 0.975) if hits < tries else 1
    return float(low), float(high)
