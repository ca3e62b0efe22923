"""Calibrates a trained starter on held-out rows, and measures it on others."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import JsonValue
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from starter.labels import OUTPUTS
from upstander.measuring.drift import score_counts
from upstander.measuring.figures import roc_auc
from upstander.schemas.card import Reference
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.layout import layer_arrays
from upstander.scoring.classifier import Classifier


def calibrated(bundle: Bundle, posts: pd.DataFrame) -> Bundle:
    """Platt scaling of each output, folded into the last layer."""
    logits = logit(_scores(bundle, posts).clip(1e-7, 1 - 1e-7))
    slopes, shifts = np.array([_platt(logits[name], posts[name]) for name in OUTPUTS], np.float32).T
    weights, bias = layer_arrays(len(bundle.card.head.hidden))
    scaled = {weights: bundle.arrays[weights] * slopes, bias: bundle.arrays[bias] * slopes + shifts}
    return Bundle.build(bundle.card, {**bundle.arrays, **scaled})


def figures(bundle: Bundle, posts: pd.DataFrame) -> dict[str, JsonValue]:
    scores, results = _scores(bundle, posts), {}
    for name in OUTPUTS:
        labels = posts[name].dropna()
        own = scores[name][labels.index]
        gaps = (own - labels).groupby((own * 10).astype(int)).sum()
        results[name] = {
            "rows": len(labels),
            "positive_rows": int((labels >= 0.5).sum()),
            "roc_auc": round(roc_auc(labels >= 0.5, own), 3),
            "calibration_error": round(float(gaps.abs().sum()) / len(labels), 3),
        }
    return results


def reference(bundle: Bundle, texts: list[str]) -> Reference:
    judgement = Classifier(bundle).judge(texts)
    return Reference(
        score_shares=tuple((score_counts(judgement.score) / len(texts)).round(5)),
        unknown_word_share=round(judgement.unknown_words / judgement.words, 5),
    )


def _scores(bundle: Bundle, posts: pd.DataFrame) -> pd.DataFrame:
    judgement = Classifier(bundle).judge(posts.text.tolist(), evidence=False)
    return pd.DataFrame(np.column_stack([judgement.scores, judgement.score]), posts.index, OUTPUTS)


def _platt(logits: pd.Series, labels: pd.Series) -> NDArray[np.float64]:
    """A label of 0.7 is a positive row of weight 0.7 and a negative one of weight 0.3."""
    labels = labels.dropna()
    inputs = np.tile(logits[labels.index], 2)[:, None]
    sides = np.repeat([1, 0], len(labels))
    fitted = LogisticRegression().fit(inputs, sides, np.concatenate([labels, 1 - labels]))
    return np.append(fitted.coef_, fitted.intercept_)
