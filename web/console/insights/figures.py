"""The error rates in words for someone who is not an engineer."""

import math
from typing import Any, NamedTuple

from upstander.measuring.estimates import Interval
from upstander.measuring.reports.periods import Period
from upstander.measuring.reports.rates import Rates


class Row(NamedTuple):
    """Of a table of rates."""

    title: str
    link: str | None
    rates: Rates


class Figure(NamedTuple):
    title: str
    term: str  # the field's word for it
    out_of: int
    overall: str  # with a gap for how many of `out_of`
    one_class: str


FIGURES = {
    "accuracy": Figure(
        "Right overall",
        "accuracy",
        100,
        "Of every 100 posts, about {} were rightly flagged or rightly left alone.",
        "Of every 100 posts, about {} were rightly put in this class or left out of it.",
    ),
    "recall": Figure(
        "Caught",
        "recall",
        100,
        "Of every 100 abusive posts, about {} were flagged.",
        "Of every 100 posts of this class, about {} were flagged as such.",
    ),
    "precision": Figure(
        "Right flags",
        "precision",
        100,
        "Of every 100 flags, about {} really were abuse.",
        "Of every 100 flags for this class, about {} really were of it.",
    ),
    "false_alarm_rate": Figure(
        "False alarms",
        "false-alarm rate",
        1_000,
        "Of every 1,000 harmless posts, about {} were flagged.",
        "Of every 1,000 other posts, about {} were flagged as this class.",
    ),
}


def percent(share: float) -> str:
    """With more decimals near 0 and near 100, so that it never rounds to either.

    >>> [percent(share) for share in (0.0123, 0.00004, 0.918, 0.9971, 1)]
    ['1.2%', '0.004%', '92%', '99.7%', '100%']
    """
    coarsest_step = round(min(10 * share, 50 * (1 - share)), 7)
    places = max(0, -math.floor(math.log10(coarsest_step))) if coarsest_step > 0 else 0
    return f"{round(100 * share, places):g}%"


def range_of(interval: Interval) -> str:
    """Never "exactly": that would tell that none of the audits that wait was flagged.

    >>> range_of(Interval(0.75, 0.7, 0.8)), range_of(Interval(0.75, 0.75, 0.75))
    ('70–80%', 'near 75%')
    """
    low, high = percent(interval.low), percent(interval.high)
    return f"near {low}" if low == high else f"{low[:-1]}–{high}"


def short(period: Period) -> str:
    return " to ".join(dict.fromkeys(f"{day.day} {day:%b}" for day in (period.first, period.last)))


# What rates.html needs.
WORDING: dict[str, Any] = {
    "figures": FIGURES,
    "percent": percent,
    "range_of": range_of,
    "short": short,
}
