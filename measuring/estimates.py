"""Error rates, with 95% intervals, from whichever posts the moderators happened to review.

In each score band the random audits, weighted by their chance, say what share is abusive. Any
other verdict settles its own post and no more: it narrows what the band can hold, so the order
in which moderators work cannot bend the result. Each band's share has a Jeffreys posterior, and
the bands are combined by simulation. A band with no reviewed audit is taken at its worst.
"""

from collections.abc import Container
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
    Tally,
)

FIGURES = ("false_alarm_rate", "recall", "precision", "overturn_rate", "prevalence")
FEWEST_VERDICTS = 10
_DRAWS = 4_000
_ANY_FLAGGED = (*FLAGGED, FLAGGED_WITH_AUDITS_OFF)


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class BandEstimate:
    """The best guess at a band's posts, and at how many of them are abusive."""

    posts: float
    abusive: float


@dataclass(frozen=True)
class _Side:
    """The flagged or the unflagged bands together: a best guess, then the simulation's draws."""

    guess: BandEstimate
    posts: NDArray[np.float64]
    fewest_abusive: NDArray[np.float64]
    most_abusive: NDArray[np.float64]
    mostly_unknown: bool


def estimate(bands: Bands) -> dict[str, Interval]:
    """Each of `FIGURES` that has enough verdicts behind it. The same sums give the same result."""
    if Tally.total(bands.values()).reviewed < FEWEST_VERDICTS:
        return {}
    random = np.random.default_rng(0)
    guesses = best_guesses(bands)

    def side(members: Container[int]) -> _Side:
        return _side({at: bands[at] for at in sorted(bands) if at in members}, guesses, random)

    def verdicts(members: Container[int]) -> int:
        return sum(tally.reviewed for at, tally in bands.items() if at in members)

    every_flag, flagged, unflagged = side(_ANY_FLAGGED), side(FLAGGED), side(range(FLAGGED.start))
    wanted: dict[str, _Side] = {}
    if verdicts(_ANY_FLAGGED) >= FEWEST_VERDICTS and not every_flag.mostly_unknown:
        wanted |= {"precision": every_flag, "overturn_rate": every_flag}
    # Flags from a time with no audits have no unflagged posts to be set against.
    if verdicts(UNFLAGGED) >= FEWEST_VERDICTS and not (
        flagged.mostly_unknown or unflagged.mostly_unknown
    ):
        wanted |= {"false_alarm_rate": flagged, "prevalence": flagged}
        if Tally.total(bands.values()).abusive >= FEWEST_VERDICTS:
            wanted["recall"] = flagged
    intervals = {figure: _interval(figure, wanted[figure], unflagged) for figure in wanted}
    return {figure: found for figure in FIGURES if (found := intervals.get(figure))}


def best_guesses(bands: Bands) -> dict[int, BandEstimate]:
    shares = {
        at: tally.abusive_weight / tally.weight for at, tally in bands.items() if tally.weight
    }
    guesses = {}
    for at, tally in bands.items():
        # A band with no reviewed audit borrows its neighbour's share, for the guess alone.
        nearest = min(shares, key=lambda other: (abs(other - at), other), default=None)
        share = 0.5 if nearest is None else shares[nearest]
        posts = _size(at, tally)
        abusive = tally.abusive_audits + share * (posts - tally.reviewed_audits)
        most = tally.abusive + posts - tally.reviewed
        guesses[at] = BandEstimate(posts, min(max(abusive, tally.abusive), most))
    return guesses


def _size(band: int, tally: Tally) -> float:
    """Every flag is seen, but unflagged posts only through their audits."""
    return tally.size / WEIGHT_UNIT if band in UNFLAGGED else tally.posts


def _side(bands: Bands, guesses: dict[int, BandEstimate], random: np.random.Generator) -> _Side:
    posts, fewest, most = np.zeros((3, _DRAWS))
    unknown = 0.0
    for at, tally in bands.items():
        size = _draw_size(at, tally, random)
        ceiling = tally.abusive + size - tally.reviewed
        posts += size
        if tally.weight:
            abusive = np.clip(_draw_abusive(tally, size, random), tally.abusive, ceiling)
            fewest += abusive
            most += abusive
        else:
            fewest += tally.abusive
            most += ceiling
            unknown += guesses[at].posts - tally.reviewed
    guess = BandEstimate(
        sum(guesses[at].posts for at in bands), sum(guesses[at].abusive for at in bands)
    )
    return _Side(guess, posts, fewest, most, mostly_unknown=unknown > guess.posts / 2)


def _draw_size(band: int, tally: Tally, random: np.random.Generator) -> NDArray[np.int64]:
    unseen, variance = _size(band, tally) - tally.posts, tally.size_variance / WEIGHT_UNIT
    if unseen <= 0 or variance <= 0:
        return np.full(_DRAWS, tally.posts)
    draws = random.gamma(unseen**2 / variance, variance / unseen, _DRAWS)
    return tally.posts + np.rint(draws).astype(np.int64)


def _draw_abusive(
    tally: Tally, size: NDArray[np.int64], random: np.random.Generator
) -> NDArray[np.int64]:
    worth = tally.weight**2 / (tally.squared_weight * WEIGHT_UNIT)  # Kish's effective sample size
    found = worth * tally.abusive_weight / tally.weight
    share = random.beta(found + 0.5, worth - found + 0.5, _DRAWS)
    return tally.abusive_audits + random.binomial(size - tally.reviewed_audits, share)


def _interval(figure: str, flagged: _Side, unflagged: _Side) -> Interval | None:
    hit, passed = flagged.guess, unflagged.guess
    guess = float(
        _figure(figure, *np.array([hit.posts, hit.abusive, passed.posts, passed.abusive]))
    )
    if np.isnan(guess):
        return None
    corners = np.array(
        [
            _figure(figure, flagged.posts, caught, unflagged.posts, missed)
            for caught, missed in product(
                (flagged.fewest_abusive, flagged.most_abusive),
                (unflagged.fewest_abusive, unflagged.most_abusive),
            )
        ]
    )
    corners[np.isnan(corners)] = guess
    low, high = np.quantile(corners.min(axis=0), 0.025), np.quantile(corners.max(axis=0), 0.975)
    return Interval(guess, min(float(low), guess), max(float(high), guess))


def _figure(
    figure: str,
    flagged: NDArray[np.float64],
    caught: NDArray[np.float64],
    unflagged: NDArray[np.float64],
    missed: NDArray[np.float64],
) -> NDArray[np.float64]:
    posts, abusive, false_alarms = flagged + unflagged, caught + missed, flagged - caught
    part, whole = {
        "false_alarm_rate": (false_alarms, posts - abusive),
        "recall": (caught, abusive),
        "precision": (caught, flagged),
        "overturn_rate": (false_alarms, flagged),
        "prevalence": (abusive, posts),
    }[figure]
    with np.errstate(invalid="ignore"):
        return part / whole
