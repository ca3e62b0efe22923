"""Choosing posts for audit. Each post's chance and draw depend on that post alone."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Multiples of the audit rate, far from a threshold and at it. They are kept this close so that
# the rate stays about right whatever the model and the traffic.
FAR, NEAR = 0.85, 2.0
# Flags are few and wait for review anyway, so auditing more of them costs little.
FLAGGED = 6.0
# A model with very low thresholds has all its traffic near them; that must not double the audits.
LOWEST_SCALE = 0.15


class DecidedBatch(Protocol):
    """One model's scores for a batch of posts, and what was decided from them."""

    @property
    def classes(self) -> Sequence[str]: ...

    @property
    def post_thresholds(self) -> NDArray[np.float64]:
        """Posts by classes: those of each post's community, with infinity where a class is off."""

    @property
    def scores(self) -> NDArray[np.floating]:
        """Posts by classes."""

    @property
    def over(self) -> NDArray[np.bool_]:
        """Posts by classes: whether that class flags that post."""

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """Whether any class, or a blocked term, flags each post."""

    def predictions(self, rows: Iterable[int]) -> Iterator[dict[str, Any]]:
        """These posts' `classes`, `scores` and `thresholds`, as their flags would give them."""


def audit_chances(
    rate: float, live: DecidedBatch, shadow: DecidedBatch | None = None, at_least: ArrayLike = 0
) -> NDArray[np.float64]:
    """Each post's chance of audit: above 0 unless the rate is 0, and 1 where the rate is 1.

    `at_least` gives each post a lowest multiple of the rate, for those whose scores say little.
    """
    flagged, nearness = live.flagged, _nearness(live)
    if shadow is not None:
        # Posts on which the two models differ are those that tell them apart.
        nearness = np.where(flagged != shadow.flagged, 1.0, np.maximum(nearness, _nearness(shadow)))
    multiple = (FAR + (NEAR - FAR) * nearness * nearness) * np.where(flagged, FLAGGED, 1.0)
    odds: NDArray[np.float64] = rate * np.maximum(multiple, at_least)
    return odds / (odds + (1 - rate))


def draw_audits(digests: Sequence[bytes], chance: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Draw by the decisions' ids, as raw digests of one length, so a redelivery draws the same."""
    if not digests:
        return np.zeros(0, dtype=bool)
    leading = np.ndarray(len(digests), ">u4", b"".join(digests), strides=len(digests[0]))
    return np.asarray(leading < chance * 2.0**32)


def _nearness(batch: DecidedBatch) -> NDArray[np.float64]:
    """How near each post's scores are to the other outcome, from 0 to 1."""
    below, above = np.zeros(len(batch.scores)), np.ones(len(batch.scores))
    for score, threshold in zip(batch.scores.T.astype(float), batch.post_thresholds.T, strict=True):
        np.maximum(below, score / np.maximum(threshold, LOWEST_SCALE), out=below)
        margin = (1 - score) / np.maximum(1 - threshold, 1e-9)
        np.minimum(above, margin, out=above, where=np.isfinite(threshold))
    return np.minimum(np.where(batch.flagged, above, below), 1)
