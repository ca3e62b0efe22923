"""The results of an evaluation."""

from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.fairness import GroupFigures
from upstander.measuring.figures import ConfusionMatrix, ThresholdSweep
from upstander.measuring.thresholds import ALL
from upstander.trainer.evaluation.suspects import SuspectLabel

FALSE_ALARM_RATES = (0.01, 0.05, 0.1)
# The names that model cards and --json give to the cells of a confusion matrix.
_CELL_KEYS = ("caught", "false_alarms", "missed", "passed")


@dataclass(frozen=True)
class Outcomes:
    """Each row's truth, score and flag, for one class or for abuse at all."""

    truth: NDArray[np.bool_]
    scores: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    weights: NDArray[np.float64]

    @property
    def confusion(self) -> ConfusionMatrix:
        return ConfusionMatrix.of(self.truth, self.flagged, self.weights)

    @cached_property
    def sweep(self) -> ThresholdSweep:
        return ThresholdSweep.of(self.truth, self.scores, self.weights)

    def figures(self) -> dict[str, float | None]:
        confusion, sweep = self.confusion, self.sweep
        ratios = ("precision", "recall", "false_alarm_rate", "f1", "accuracy")
        return {
            **{name: getattr(confusion, name) for name in ratios},
            "roc_auc": sweep.roc_auc(),
            "average_precision": sweep.average_precision(),
            "brier": float(np.average((self.scores - self.truth) ** 2, weights=self.weights)),
            **{f"recall_at_{rate * 100:g}%": sweep.recall_at(rate) for rate in FALSE_ALARM_RATES},
        }


@dataclass(frozen=True)
class Mistake:
    id: str
    text: str
    score: float
    classes: tuple[str, ...]  # those flagged for a false alarm, and the true ones for a miss
    evidence: list[tuple[int, int]]


@dataclass(frozen=True)
class Evaluation:
    outcomes: dict[str, Outcomes]  # for ALL, then each class that both the model and the file have
    thresholds: dict[str, float]
    other_labels: dict[str, ConfusionMatrix]  # the file's other classes, against any flag
    class_confusion: NDArray[np.float64] | None  # true x likeliest of `outcomes`, harmless last
    unreadable: int
    identities: list[GroupFigures]
    groups: list[GroupFigures]
    false_alarms: list[Mistake]
    misses: list[Mistake]
    suspects: list[SuspectLabel]
    terms: list[tuple[str, int, int]]  # a term, the flags that it drove, and how many were right

    @property
    def rows(self) -> int:
        return len(self.outcomes[ALL].truth)

    @property
    def likeliest_accuracy(self) -> float | None:
        return (
            None
            if self.class_confusion is None
            else self.class_confusion.trace() / self.class_confusion.sum()
        )

    def as_json(self) -> dict[str, Any]:
        """Figures only, with no text of any post."""
        figures = {
            name: each.figures()
            | {"confusion": dict(zip(_CELL_KEYS, astuple(each.confusion), strict=True))}
            for name, each in self.outcomes.items()
        }
        return {
            "rows": self.rows,
            "unreadable": self.unreadable,
            "overall": figures.pop(ALL),
            "classes": figures,
            "recall_of_other_labels": {
                name: each.recall for name, each in self.other_labels.items()
            },
            "likeliest_class_accuracy": self.likeliest_accuracy,
        }

    def suspects_json(self) -> dict[str, Any]:
        """It quotes posts, so it has no place in a model's card."""
        return {"suspect_labels": [asdict(suspect) for suspect in self.suspects]}

    def fairness_json(self) -> dict[str, Any]:
        kinds = {"identity_terms": self.identities, "groups": self.groups}
        return {
            kind: {
                group.name: {
                    "harmless_rows": group.harmless_rows,
                    "false_alarm_rate": group.confusion.false_alarm_rate,
                    "interval": group.false_alarm_interval,
                    "abusive_rows": group.abusive_rows,
                    "recall": group.confusion.recall,
                    "recall_interval": group.recall_interval,
                }
                for group in groups
            }
            for kind, groups in kinds.items()
        }
