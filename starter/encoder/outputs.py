"""What the exported encoder says of training rows, at each of its exits."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from starter.cache import cached_outputs
from starter.labels import OUTPUTS
from upstander.schemas.card import EncoderCard
from upstander.scoring.models.cascade import encoder_texts
from upstander.scoring.models.encoder import Encoder
from upstander.text.normalising import normalise


def encoder_inputs(rows: pd.DataFrame) -> list[str]:
    """As the starter reads a post when it serves."""
    texts = encoder_texts(normalise(rows.text.tolist()).texts, (rows.language == "en").tolist())
    return [prepared.text for prepared in texts]


def exit_logits(
    card: EncoderCard, arrays: Mapping[str, NDArray[Any]], rows: pd.DataFrame
) -> NDArray[np.float32]:
    """Rows x exits x outputs, for a card that leaves the logits uncalibrated."""
    encoder = Encoder(card, arrays)

    def predict(texts: list[str]) -> NDArray[np.float32]:
        logits = np.empty((len(texts), len(card.exits), len(OUTPUTS)), np.float32)

        def goes_on(row: int, number: int, earlier: NDArray[np.float64]) -> bool:
            logits[row, number - 1] = earlier
            return True

        logits[:, -1] = [output.logits for output in encoder.encode(texts, goes_on)]
        return logits.reshape(len(texts), -1)

    digest = hashlib.sha256(b"".join(map(np.ndarray.tobytes, arrays.values()))).hexdigest()
    flat = cached_outputs(f"encoder-{digest[:8]}", encoder_inputs(rows), predict, batch=2048)
    return flat.reshape(len(rows), len(card.exits), -1)
