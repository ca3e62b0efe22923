"""Calibrates both stages on held-out rows, weighted to look like real traffic."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from starter.data.labels import OUTPUTS, targets_and_weights
from starter.encoder.outputs import exit_logits
from upstander.schemas.cascade import EncoderCard
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.layout import layer_arrays
from upstander.scoring.cleaning import clean
from upstander.scoring.models.term_model import TermModel

ABUSIVE_SHARE = 0.05
# These were not searched for abuse, so they stand for what most people write.
EVERYDAY = ("goemotions", "wiki-context", "pl-poleval2019", "multi-tatoeba")


def traffic_weights(rows: pd.DataFrame) -> NDArray[np.float64]:
    """Everyday rows count for so much more that `ABUSIVE_SHARE` of the whole is abusive."""
    everyday = rows.source.isin(EVERYDAY)
    excess = ((rows.abusive >= 0.5) - ABUSIVE_SHARE).groupby(everyday).sum()
    return np.where(everyday, -excess[False] / excess[True], 1.0)


def calibrated_first_stage(bundle: Bundle, rows: pd.DataFrame) -> Bundle:
    """The scaling is folded into the last layer."""
    words = clean(rows.text.tolist(), bundle.card.cleaning)
    slopes, shifts = _platt(TermModel(bundle).outputs(words, [None] * len(rows)).values, rows)
    weights, bias = layer_arrays(len(bundle.card.head.hidden))
    scaled = {weights: bundle.arrays[weights] * slopes, bias: bundle.arrays[bias] * slopes + shifts}
    return Bundle.build(bundle.card, {**bundle.arrays, **scaled})


def calibrated_encoder(
    card: EncoderCard, arrays: Mapping[str, NDArray[Any]], rows: pd.DataFrame
) -> EncoderCard:
    exits = []
    for one, logits in zip(card.exits, exit_logits(card, arrays, rows).swapaxes(0, 1), strict=True):
        slopes, shifts = _platt(logits, rows).astype(float).round(4).tolist()
        exits.append(one.model_copy(update={"slopes": tuple(slopes), "shifts": tuple(shifts)}))
    return card.model_copy(update={"exits": tuple(exits)})


def _platt(logits: NDArray[np.floating], rows: pd.DataFrame) -> NDArray[np.float32]:
    """Slopes and shifts. A label of 0.7 is a positive of weight 0.7 and a negative of 0.3."""
    targets, weights = targets_and_weights(rows)
    # Tiny labels are a teacher's doubt, and in such numbers they would outweigh the real ones.
    targets = np.where(targets < 0.1, 0, targets)
    weights = weights * traffic_weights(rows)[:, None]
    sides, fitted = np.repeat([1, 0], len(rows)), []
    for output in range(len(OUTPUTS)):
        target, weight = targets[:, output], weights[:, output]
        both = np.concatenate([target * weight, (1 - target) * weight])
        model = LogisticRegression().fit(np.tile(logits[:, output], 2)[:, None], sides, both)
        fitted.append(np.append(model.coef_, model.intercept_))
    return np.array(fitted, np.float32).T
