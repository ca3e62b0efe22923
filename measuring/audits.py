"""Choosing posts for audit. Each post's chance and draw depend on that post alone."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

# Multiples of the audit rate, far from a threshold and at it. They are kept this close so that
# the rate stays about right whatever the model and the traffic.
FAR, NEAR = 0.85, 2.0
# Flags are few and wait for review anyway, so auditing more of them costs little.
FLAGGED = 6.0
# A model with very low thresholds has all its traffic near them; that must not double the audits.
LOWEST_SCALE = 0.3


class Scored(Protocol):
    """One model's scores for a batch, posts by classes."""

    @property
    def classes(self) -> Sequence[str]: ...
    @property
    def scores(self) -> NDArray[np.floating]: ...
    @property
    def thresholds(self) -> Mapping[str, float]: ...


def audit_chances(rate: float, live: Scored, shadow: Scored | None = None) -> NDArray[np.float64]:
    """Each post's chance of audit: above 0 unless the rate is 0, and 1 where the rate is 1."""
    flagged, nearness = _nearness(live)
    if shadow is not None:
        # Posts on which the two models differ are those that tell them apart.
        shadow_flagged, shadow_nearness = _nearness(shadow)
        nearness = np.where(flagged != shadow_flagged, 1.0, np.maximum(nearness, shadow_nearness))
    multiple = (FAR + (NEAR - FAR) * nearness * nearness) * np.where(flagged, FLAGGED, 1.0)
    odds = rate * multiple
    return odds / (odds + (1 - rate))


def draw_audits(digests: Sequence[bytes], chance: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Draw by the decisions' ids, as raw digests of one length, so a redelivery draws the same."""
    if not digests:
        return np.zeros(0, dtype=bool)
    leading = np.ndarray(len(digests), ">u4", b"".join(digests), strides=len(digests[0]))
    return np.asarray(leading < chance * 2.0**32)


def _nearness(batch: Scored) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """Whether each post is flagged, and how near it is to the other outcome, from 0 to 1."""
    posts = len(batch.scores)
    flagged, below, above = np.zeros(posts, dtype=bool), np.zeros(posts), np.ones(posts)
    for column, name in enumerate(batch.classes):
        if (threshold := batch.thresholds.get(name)) is not None:
            score = batch.scores[:, column].astype(float)
            flagged |= score >= threshold
            np.maximum(below, score / max(threshold, LOWEST_SCALE), out=below)
            np.minimum(above, (1 - score) / max(1 - threshold, 1e-9), out=above)
    return flagged, np.where(flagged, above, below)
