"""The live model against its shadow, on the same verdicts and at the same false-alarm rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.bands import positions
from upstander.measuring.estimates import MIN_VERDICTS, Interval
from upstander.measuring.figures import ConfusionMatrix
from upstander.measuring.sample_weights import ReviewedAudit
from upstander.measuring.thresholds import ALL
from upstander.schemas.classes import abuse_among
from upstander.schemas.decision import Prediction

_DRAWS = 1_000


@dataclass(frozen=True)
class ShadowComparison:
    """`live` and `shadow` are at their own thresholds.

    `gain` is the shadow's recall less the live model's, with the shadow's thresholds moved together
    until it has the live model's false-alarm rate. Each of its bounds holds with 95% confidence.
    """

    verdicts: int
    live: ConfusionMatrix
    shadow: ConfusionMatrix
    gain: Interval

    @property
    def worse(self) -> bool:
        return self.gain.high < 0

    @property
    def better(self) -> bool:
        return self.gain.low > 0


def compare(audits: Sequence[ReviewedAudit], live: str, shadow: str) -> ShadowComparison | None:
    """None where there are too few verdicts. The interval is a paired Bayesian bootstrap."""
    abusive = np.array([audit.verdict.abusive for audit in audits], dtype=bool)
    if min(abusive.sum(), (~abusive).sum()) < MIN_VERDICTS:
        return None
    weights = np.array([audit.weight for audit in audits])
    predictions = [[audit.predictions[model] for audit in audits] for model in (live, shadow)]
    flagged = [np.array([bool(abuse_among(p.classes)) for p in model]) for model in predictions]
    ranks = list(map(_ranks, predictions))

    def gain(weight: NDArray[np.float64]) -> float:
        rate = weight[flagged[0] & ~abusive].sum() / weight[~abusive].sum()
        before, after = (_recall_at(rate, rank, abusive, weight) for rank in ranks)
        return round(after - before, 9)

    random = np.random.default_rng(0)
    draws = [gain(weights * random.standard_exponential(len(weights))) for _ in range(_DRAWS)]
    low, high = np.quantile(draws, [0.05, 0.95]).tolist()
    point = gain(weights)
    return ShadowComparison(
        len(audits),
        ConfusionMatrix.of(abusive, flagged[0], weights),
        ConfusionMatrix.of(abusive, flagged[1], weights),
        Interval(point, min(low, point), max(high, point)),
    )


def _ranks(predictions: Sequence[Prediction]) -> NDArray[np.intp]:
    """1 for the posts that the model would flag first. Ties share a rank."""
    at = np.array([positions(p.scores, p.thresholds, p.classes)[ALL] for p in predictions])
    return np.unique(-at, return_inverse=True)[1] + 1


def _recall_at(
    rate: float, ranks: NDArray[np.intp], abusive: NDArray[np.bool_], weight: NDArray[np.float64]
) -> float:
    true_positives = np.bincount(ranks, weight * abusive).cumsum()
    false_positives = np.bincount(ranks, weight * ~abusive).cumsum()
    slack = 1e-12  # so that rounding can't stop just short of a step in the curve
    curve = false_positives / false_positives[-1], true_positives / true_positives[-1]
    return float(np.interp(rate + slack, *curve))
