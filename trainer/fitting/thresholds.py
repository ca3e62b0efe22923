"""A new model's thresholds, from its scores on validation rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.thresholds import Target, choose_thresholds
from upstander.trainer.data.dataset import Dataset

_MIN_FOR_F1 = 10


def thresholds_for(
    target: Target, held: Dataset, scores: NDArray[np.float64]
) -> tuple[dict[str, float], list[str]]:
    """The thresholds, and what the user should know of them."""
    sample = held.classes, scores, held.truth
    choice = choose_thresholds(target, *sample, weights=held.uneven_weights)
    thresholds = dict(choice.thresholds)
    notes = [f"Thresholds aim at {target}, on {len(held):,} validation rows.", *choice.notes]
    if target.kind == "false_alarm_rate":
        sure = choice.guaranteed
        notes.append(f"That target {'holds with 95% confidence' if sure else 'is approximate'}.")
    if target.kind == "f1":
        # To catch its two or three rows, a rare class would take any number of false alarms.
        shared = choose_thresholds(
            replace(target, overall=True), *sample, weights=held.uneven_weights
        )
        for name, rows in zip(held.classes, held.truth.T, strict=True):
            if rows.sum() < _MIN_FOR_F1 or name not in thresholds:
                thresholds[name] = max(thresholds.get(name, 0), shared.thresholds.get(name, 0.5))
    notes += [f"So {name} flags nothing." for name in held.classes if name not in thresholds]
    return thresholds, notes
