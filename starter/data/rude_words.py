"""Which English words toxic-bert finds rude by themselves."""

from collections.abc import Sequence
from functools import cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from starter.data import toxic_bert
from starter.phrases import identity_words
from upstander.text.disguises.dictionary import ENGLISH_WORDS


def rudeness(words: Sequence[str]) -> NDArray[np.float32]:
    """Its outputs for each word alone, less its prejudice against words such as "gay"."""
    scores = toxic_bert.scores(words).copy()
    scores[[word in identity_words() for word in words]] = np.median(scores, axis=0)
    return scores


@cache
def rude_words() -> frozenset[str]:
    dictionary = ENGLISH_WORDS.read_text("ascii").split()
    return frozenset(compress(dictionary, rudeness(dictionary)[:, 0] > 0.5))
