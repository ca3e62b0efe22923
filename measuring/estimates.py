"""Error rates, with 95% intervals, from whichever posts the moderators happened to review.

In each score band the random audits, weighted by their chance, say what share is abusive. Any
other verdict counts for its own post only, as a bound on the band, so the order in which
moderators work cannot bias the result. Each band's share has a Jeffreys posterior, and
the bands are combined by simulation. A band with no reviewed audit gets its worst-case bounds.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.bands import (
    FLAGGED,
    FLAGGED_WITH_AUDITS_OFF,
    UNFLAGGED,
    WEIGHT_UNIT,
    Bands,
    BandSums,
)

FIGURES = ("false_alarm_rate", "recall", "precision", "overturn_rate", "prevalence")
MIN_VERDICTS = 10
_DRAWS = 4_000
_ANY_FLAGGED = (*FLAGGED, FLAGGED_WITH_AUDITS_OFF)


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class BandEstimate:
    """A point estimate of a band's posts, and of how many of them are abusive."""

    posts: float
    abusive: float


@dataclass(frozen=True)
class _BandGroup:
    """The flagged or the unflagged bands together: a point estimate, and simulated draws."""

    point: BandEstimate
    posts: NDArray[np.float64]
    min_abusive: NDArray[np.float64]
    max_abusive: NDArray[np.float64]
    mostly_unknown: bool


def estimate(bands: Bands, figures: Sequence[str] = FIGURES) -> dict[str, Interval]:
    """Estimate each figure that has enough verdicts: any of `FIGURES`, or `accuracy`.

    The result is deterministic, and no figure's depends on which others are asked for.
    """
    if BandSums.total(bands.values()).reviewed < MIN_VERDICTS:
        return {}
    random = np.random.default_rng(0)
    points = point_estimates(bands)

    def simulate(members: Container[int]) -> _BandGroup:
        return _simulate({at: bands[at] for at in sorted(bands) if at in members}, points, random)

    def verdicts(members: Container[int]) -> int:
        return sum(sums.reviewed for at, sums in bands.items() if at in members)

    every_flag, flagged, unflagged = (
        simulate(_ANY_FLAGGED),
        simulate(FLAGGED),
        simulate(range(UNFLAGGED.start, FLAGGED.start)),
    )
    wanted: dict[str, _BandGroup] = {}
    if verdicts(_ANY_FLAGGED) >= MIN_VERDICTS and not every_flag.mostly_unknown:
        wanted |= {"precision": every_flag, "overturn_rate": every_flag}
    # Flags from a time with no audits have no unflagged posts to be set against.
    if verdicts(UNFLAGGED) >= MIN_VERDICTS and not (
        flagged.mostly_unknown or unflagged.mostly_unknown
    ):
        wanted |= {"false_alarm_rate": flagged, "prevalence": flagged, "accuracy": flagged}
        if BandSums.total(bands.values()).abusive >= MIN_VERDICTS:
            wanted["recall"] = flagged
    intervals = {one: _interval(one, wanted[one], unflagged) for one in figures if one in wanted}
    return {figure: found for figure, found in intervals.items() if found}


def point_estimates(bands: Bands) -> dict[int, BandEstimate]:
    shares = {at: sums.abusive_weight / sums.weight for at, sums in bands.items() if sums.weight}
    points = {}
    for at, sums in bands.items():
        # A band with no reviewed audit borrows its neighbour's share, for the point estimate.
        nearest = min(shares, key=lambda other: (abs(other - at), other), default=None)
        share = 0.5 if nearest is None else shares[nearest]
        posts = _size(at, sums)
        abusive = sums.abusive_audits + share * (posts - sums.reviewed_audits)
        most = sums.abusive + posts - sums.reviewed
        points[at] = BandEstimate(posts, min(max(abusive, sums.abusive), most))
    return points


def _size(band: int, sums: BandSums) -> float:
    """A band's number of posts. Flags are counted; unflagged posts are estimated from audits."""
    return sums.size / WEIGHT_UNIT if band in UNFLAGGED else sums.posts


def _simulate(
    bands: Bands, points: dict[int, BandEstimate], random: np.random.Generator
) -> _BandGroup:
    posts, fewest, most = np.zeros((3, _DRAWS))
    unknown = 0.0
    for at, sums in bands.items():
        size = _draw_size(at, sums, random)
        ceiling = sums.abusive + size - sums.reviewed
        posts += size
        if sums.weight:
            abusive = np.clip(_draw_abusive(sums, size, random), sums.abusive, ceiling)
            fewest += abusive
            most += abusive
        else:
            fewest += sums.abusive
            most += ceiling
            unknown += points[at].posts - sums.reviewed
    point = BandEstimate(
        sum(points[at].posts for at in bands), sum(points[at].abusive for at in bands)
    )
    return _BandGroup(point, posts, fewest, most, mostly_unknown=unknown > point.posts / 2)


def _draw_size(band: int, sums: BandSums, random: np.random.Generator) -> NDArray[np.int64]:
    unseen, variance = _size(band, sums) - sums.posts, sums.size_variance / WEIGHT_UNIT
    if unseen <= 0 or variance <= 0:
        return np.full(_DRAWS, sums.posts)
    draws = random.gamma(unseen**2 / variance, variance / unseen, _DRAWS)
    return sums.posts + np.rint(draws).astype(np.int64)


def _draw_abusive(
    sums: BandSums, size: NDArray[np.int64], random: np.random.Generator
) -> NDArray[np.int64]:
    effective_size = sums.weight**2 / (
        sums.squared_weight * WEIGHT_UNIT
    )  # Kish's effective sample size
    found = effective_size * sums.abusive_weight / sums.weight
    share = random.beta(found + 0.5, effective_size - found + 0.5, _DRAWS)
    return sums.abusive_audits + random.binomial(size - sums.reviewed_audits, share)


def _interval(figure: str, flagged: _BandGroup, unflagged: _BandGroup) -> Interval | None:
    above, below = flagged.point, unflagged.point
    point = float(
        _figure(figure, *np.array([above.posts, above.abusive, below.posts, below.abusive]))
    )
    if np.isnan(point):
        return None
    corners = np.array(
        [
            _figure(figure, flagged.posts, true_positives, unflagged.posts, false_negatives)
            for true_positives, false_negatives in product(
                (flagged.min_abusive, flagged.max_abusive),
                (unflagged.min_abusive, unflagged.max_abusive),
            )
        ]
    )
    corners[np.isnan(corners)] = point
    low, high = np.quantile(corners.min(axis=0), 0.025), np.quantile(corners.max(axis=0), 0.975)
    return Interval(point, min(float(low), point), max(float(high), point))


def _figure(
    figure: str,
    flagged: NDArray[np.float64],
    true_positives: NDArray[np.float64],
    unflagged: NDArray[np.float64],
    false_negatives: NDArray[np.float64],
) -> NDArray[np.float64]:
    posts, abusive, false_positives = (
        flagged + unflagged,
        true_positives + false_negatives,
        flagged - true_positives,
    )
    part, whole = {
        "false_alarm_rate": (false_positives, posts - abusive),
        "recall": (true_positives, abusive),
        "precision": (true_positives, flagged),
        "overturn_rate": (false_positives, flagged),
        "prevalence": (abusive, posts),
        "accuracy": (posts - false_positives - false_negatives, posts),
    }[figure]
    with np.errstate(invalid="ignore"):
        return part / whole
