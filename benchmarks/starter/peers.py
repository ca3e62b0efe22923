"""The models that the starter is measured against, each run as its own users run it."""

from collections.abc import Sequence

import numpy as np
import profanity_check
from numpy.typing import NDArray

from starter.data import toxic_bert as detoxify

DETOXIFY_BATCH = 16


def toxic_bert(texts: Sequence[str]) -> NDArray[np.floating]:
    """Its `toxic` output, from the cache where it is there."""
    return detoxify.scores(texts)[:, 0]


def toxic_bert_uncached(texts: Sequence[str]) -> None:
    """At its best on this kind of processor: in bfloat16, with batches sorted by length."""
    tokenizer, _ = detoxify.load()
    texts = sorted(texts, key=lambda text: len(tokenizer.tokenize(text)))
    for start in range(0, len(texts), DETOXIFY_BATCH):
        detoxify.predict(texts[start : start + DETOXIFY_BATCH])


def alt_profanity_check(texts: Sequence[str]) -> NDArray[np.floating]:
    return profanity_check.predict_prob(texts)
