"""What an evaluation finds: its figures, its likely label errors, and the gain over a base."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.fairness import GroupFigures
from upstander.measuring.figures import (
    ConfusionMatrix,
    ThresholdSweep,
    average_precision,
    paired_interval,
    roc_auc,
)
from upstander.measuring.thresholds import ALL
from upstander.schemas.classes import abuse_among
from upstander.schemas.post import Post

RECALLS = {f"recall_at_{rate:.0%}": rate for rate in (0.01, 0.05, 0.1)}  # at false-alarm rates
FIGURE_NAMES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "false_alarm_rate": "false-alarm rate",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    **{key: f"recall at {rate:.0%} false alarms" for key, rate in RECALLS.items()},
}
# The names that model cards and --json give to the cells of a confusion matrix.
_CELL_KEYS = ("caught", "false_alarms", "missed", "passed")
_OF_RANKING = {"average_precision": average_precision, "roc_auc": roc_auc}
_OF_FLAGS = ("f1", "precision", "recall", "false_alarm_rate")
_DECIDING = ("average_precision", "f1")
HARMLESS = "harmless"
ABUSIVE = "abusive"
_LISTED = 20
_PLACES_FOR_EACH_KIND = 5
_QUOTE_LENGTH = 200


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
            **{key: sweep.recall_at(rate) for key, rate in RECALLS.items()},
        }


@dataclass(frozen=True)
class Mistake:
    id: str
    text: str
    score: float
    classes: tuple[str, ...]  # those flagged for a false alarm, and the true ones for a miss
    evidence: list[tuple[int, int]]


@dataclass(frozen=True)
class LabelError:
    """A row whose label is likely wrong, by the scores of a model that never saw it."""

    id: str
    label: tuple[str, ...]
    reads_as: str  # harmless, abusive, or another of the file's classes
    score: float
    margin: float  # how much likelier the model finds `reads_as` than the label
    text: str  # its start

    @property
    def kind(self) -> str:
        return self.reads_as if self.reads_as in (HARMLESS, ABUSIVE) else "another class"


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
    label_errors: list[LabelError]
    terms: list[tuple[str, int, int]]  # a term, the flags that it drove, and how many were right

    @property
    def rows(self) -> int:
        return len(self.outcomes[ALL].truth)

    @property
    def likeliest_accuracy(self) -> float | None:
        confusion = self.class_confusion
        return None if confusion is None else confusion.trace() / confusion.sum()

    def as_json(self) -> dict[str, Any]:
        """Figures only, with no text of any post."""
        figures = {
            name: outcomes.figures()
            | {"confusion": dict(zip(_CELL_KEYS, astuple(outcomes.confusion), strict=True))}
            for name, outcomes in self.outcomes.items()
        }
        return {
            "rows": self.rows,
            "unreadable": self.unreadable,
            "overall": figures.pop(ALL),
            "classes": figures,
            "recall_of_other_labels": {
                name: cells.recall for name, cells in self.other_labels.items()
            },
            "likeliest_class_accuracy": self.likeliest_accuracy,
        }

    def label_errors_json(self) -> dict[str, Any]:
        """The likely wrong labels. They quote posts, so they have no place in a model's card."""
        return {"suspect_labels": list(map(asdict, self.label_errors))}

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


@dataclass(frozen=True)
class Difference:
    base: float | None
    new: float | None
    interval: tuple[float, float] | None  # of 95%, for the new figure less the base's


@dataclass(frozen=True)
class Gain:
    figures: dict[str, Difference]

    @property
    def verdict(self) -> Literal["better", "worse", "mixed", "unclear"]:
        intervals = list(filter(None, (self.figures[name].interval for name in _DECIDING)))
        rose, fell = any(low > 0 for low, _ in intervals), any(high < 0 for _, high in intervals)
        if rose:
            return "mixed" if fell else "better"
        return "worse" if fell else "unclear"


def gain_over(base: Outcomes, new: Outcomes, seed: int) -> Gain:
    figures = {}
    for name in (*_OF_RANKING, *_OF_FLAGS):
        before, after = partial(_figure, name, base), partial(_figure, name, new)
        interval = paired_interval(before, after, new.weights, seed)
        figures[name] = Difference(before(new.weights), after(new.weights), interval)
    return Gain(figures)


def find_label_errors(
    posts: Sequence[Post],
    labels: Sequence[tuple[str, ...]],
    score: NDArray[np.floating],
    class_scores: Mapping[str, NDArray[np.floating]],
) -> list[LabelError]:
    """The labels that contradict `score`, which is for any abuse, or the `class_scores`.

    >>> posts = [Post(id="1", text="you idiot"), Post(id="2", text="you fool")]
    >>> [error] = find_label_errors(posts, [(), ("insult",)], np.array([0.9, 0.8]), {})
    >>> error.id
    '1'
    """
    by_class = {name: class_scores[name].tolist() for name in abuse_among(class_scores)}
    errors = []
    for row, (post, label, overall) in enumerate(zip(posts, labels, score.tolist(), strict=True)):
        if not label and overall <= 0.5:  # most rows, and plainly right
            continue
        if abuse := abuse_among(label):
            rivals = {name: scores[row] for name, scores in by_class.items()}
            of_label = max(rivals.pop(name, overall) for name in abuse)
            rivals[HARMLESS] = 1 - overall
        else:
            of_label, rivals = 1 - overall, {ABUSIVE: overall}
        reads_as = max(rivals, key=rivals.__getitem__)
        if of_label < 0.5 < rivals[reads_as]:
            margin, start = rivals[reads_as] - of_label, post.text[:_QUOTE_LENGTH]
            errors.append(LabelError(post.id or "", label, reads_as, overall, margin, start))
    return shortlist(errors)


def shortlist(errors: Iterable[LabelError]) -> list[LabelError]:
    """The widest margins, widest first. A common kind of error doesn't crowd out a rare one."""
    ranked = sorted(errors, key=lambda error: -error.margin)
    seen: Counter[str] = Counter()
    assured: list[int] = []
    spare: list[int] = []
    for place, error in enumerate(ranked):
        seen[error.kind] += 1
        (assured if seen[error.kind] <= _PLACES_FOR_EACH_KIND else spare).append(place)
    return [ranked[place] for place in sorted([*assured, *spare][:_LISTED])]


def _figure(name: str, outcomes: Outcomes, weights: NDArray[np.float64]) -> float | None:
    if name in _OF_RANKING:
        return _OF_RANKING[name](outcomes.truth, outcomes.scores, weights)
    value: float | None = getattr(replace(outcomes, weights=weights).confusion, name)
    return value
