"""Calibrates both stages on held-out rows, weighted to look like real traffic."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from starter.encoder.outputs import exit_logits
from upstander.schemas.card import EncoderCard
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.layout import layer_arrays
from upstander.scoring.models.term_model import TermModel
from upstander.text.words import clean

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
    slope, shift = _platt(TermModel(bundle).outputs(words, [None] * len(rows)).values, rows)
    weights, bias = layer_arrays(len(bundle.card.head.hidden))
    scaled = {weights: bundle.arrays[weights] * slope, bias: bundle.arrays[bias] * slope + shift}
    return Bundle.build(bundle.card, {**bundle.arrays, **scaled})


def calibrated_encoder(
    card: EncoderCard, arrays: Mapping[str, NDArray[Any]], rows: pd.DataFrame
) -> EncoderCard:
    exits = []
    for exit_, logits in zip(
        card.exits, exit_logits(card, arrays, rows).swapaxes(0, 1), strict=True
    ):
        slope, shift = _platt(logits, rows)
        exits.append(exit_.model_copy(update={"slope": slope, "shift": shift}))
    return card.model_copy(update={"exits": tuple(exits)})


def _platt(logits: NDArray[np.floating], rows: pd.DataFrame) -> tuple[float, float]:
    """The slope and shift of "abusive at all". The rare classes have too few rows for their own."""
    known = rows.abusive.notna().to_numpy()
    inputs, abusive = logits[known, -1:], rows.abusive[known] >= 0.5
    model = LogisticRegression().fit(inputs, abusive, traffic_weights(rows[known]))
    return round(model.coef_.item(), 4), round(model.intercept_.item(), 4)
