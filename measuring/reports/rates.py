"""The figures of one set of posts, and how many more audits would make each of them useful."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from upstander.measuring.bands import (
    CALL_FOR_HELP_WITH_AUDITS_OFF,
    FLAGGED_WITH_AUDITS_OFF,
    Bands,
    BandSums,
)
from upstander.measuring.estimates import Interval, estimate
from upstander.measuring.summary import Counts

FIGURES = ("accuracy", "precision", "recall", "false_alarm_rate")

# The widest interval that is still useful. About 1,000 audits give these on a usual platform.
USEFUL_WIDTH = {"accuracy": 0.02, "precision": 0.10, "recall": 0.25, "false_alarm_rate": 0.005}


@dataclass(frozen=True)
class Rates:
    counts: Counts
    flags_without_audits: int  # from a time when audits were off
    figures: Mapping[str, Interval]  # one with too few verdicts is absent

    def more_audits(self, figure: str) -> int | None:
        """Roughly how many more verdicts on audits would make it useful. None if nobody can say.

        An interval narrows with the square root of their number.
        """
        found, given = self.figures.get(figure), self.counts.audit_verdicts
        if found is None:
            return None
        useful = USEFUL_WIDTH[figure]
        if figure == "false_alarm_rate":
            useful = max(useful, found.estimate / 2)
        if (width := found.high - found.low) <= useful:
            return 0
        return _rounded_up(given * ((width / useful) ** 2 - 1)) if given else None


def rates_of(bands: Bands) -> Rates:
    return _rates_of(tuple(sorted(bands.items())))


@lru_cache(maxsize=1_024)  # a page needs dozens, and those of past days seldom change
def _rates_of(items: tuple[tuple[int, BandSums], ...]) -> Rates:
    bands, audits_off = dict(items), (FLAGGED_WITH_AUDITS_OFF, CALL_FOR_HELP_WITH_AUDITS_OFF)
    counts, unaudited = Counts.of(bands), sum(sums.posts for at, sums in items if at in audits_off)
    return Rates(counts, unaudited, estimate(bands, FIGURES))


def _rounded_up(count: float) -> int:
    """
    >>> _rounded_up(3.2), _rounded_up(1_234)
    (10, 1300)
    """
    unit = int(10 ** max(1, math.floor(math.log10(count)) - 1))
    return math.ceil(count / unit) * unit
