"""The models that the starter is measured against, each run as its own users run it."""

from collections.abc import Sequence

import numpy as np
import profanity_check
from numpy.typing import NDArray

from starter.data import toxic_bert as detoxify


def toxic_bert(texts: Sequence[str]) -> NDArray[np.floating]:
    """Its `toxic` output, from the cache where it is there."""
    return detoxify.scores(texts)[:, 0]


def toxic_bert_uncached(texts: Sequence[str]) -> None:
    """At its best on this kind of processor: in bfloat16, with batches sorted by length."""
    detoxify.predict_by_length(texts)


def alt_profanity_check(texts: Sequence[str]) -> NDArray[np.floating]:
    return profanity_check.predict_prob(texts)
