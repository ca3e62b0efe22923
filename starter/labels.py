"""The starter's outputs, and the form of its training rows."""

from typing import Any

import numpy as np
import pandas as pd

CLASSES = ("insult", "threat", "identity_attack", "sexual_harassment", "profanity")
OUTPUTS = (*CLASSES, "abusive")


def labelled(source: str, text: pd.Series, **labels: Any) -> pd.DataFrame:
    """A label is a chance from 0 to 1. One that the source cannot vouch for is NaN."""
    columns = {output: np.asarray(labels.get(output, np.nan), float) for output in OUTPUTS}
    return pd.DataFrame({"source": source, "text": text.to_numpy(), **columns})
