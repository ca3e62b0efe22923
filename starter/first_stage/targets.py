"""What the network is asked to say of each row, and how much that counts."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from starter.labels import OUTPUTS

# Some corpora were written to fool models or are rated unevenly, and they count for less.
SOURCE_WEIGHTS = {
    "dynahate": 0.5,
    "hatemoji": 0.4,
    "hatexplain": 0.7,
    "davidson": 0.6,
    "convabuse": 2.0,
    "jigsaw": 1.5,
    "named": 0.7,
}
OUTPUT_WEIGHTS = {"abusive": 2.0, "profanity": 0.5}
GUESS_WEIGHT = 0.15


class Targets(NamedTuple):
    chances: NDArray[np.float32]
    weights: NDArray[np.float32]
    sure: NDArray[np.bool_]  # written for their labels, so a mistake on one is no noise
    taught: NDArray[np.bool_]  # by the teacher, whose small chances still rank harmless posts


def targets_for(posts: pd.DataFrame) -> Targets:
    """Where a label is unknown, a guess of little weight keeps its output from wandering."""
    labels = posts[list(OUTPUTS)]
    guesses = {
        "insult": (0.9 * posts.abusive).mask(posts.identity_attack > 0.5),
        "threat": 0.01,
        "sexual_harassment": 0.01,
    }
    targets = labels.fillna(guesses)
    weights = np.where(labels.notna(), 1, np.where(targets.notna(), GUESS_WEIGHT, 0))
    weights *= posts.source.map(SOURCE_WEIGHTS).fillna(1).to_numpy()[:, None]
    weights *= [OUTPUT_WEIGHTS.get(output, 1) for output in OUTPUTS]
    taught = posts.source.isin(["goemotions", "typos"]) & posts.abusive.notna()
    return Targets(
        targets.fillna(0).to_numpy(np.float32),
        weights.astype(np.float32),
        posts.source.str.startswith("written").to_numpy(),
        taught.to_numpy(),
    )
