"""A model's judgements against true labels. Batches stream through, and only numbers stay."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from measuring.fairness import GroupFigures, GroupTally, identity_terms
from measuring.figures import Confusion, average_precision, recall_at, roc_auc
from measuring.thresholds import ALL
from scoring.judgement import Judgement
from trainer.dataset import truth_matrix
from trainer.reading import Batch

FALSE_ALARM_RATES = (0.01, 0.05, 0.1)
_MISTAKES = 10
_LONGEST_TERM = 40


@dataclass(frozen=True)
class Outcomes:
    """Each row's truth, score and flag, for one class or for abuse at all."""

    truth: NDArray[np.bool_]
    scores: NDArray[np.float64]
    flagged: NDArray[np.bool_]
    weights: NDArray[np.float64]

    @property
    def confusion(self) -> Confusion:
        return Confusion.of(self.truth, self.flagged, self.weights)

    def figures(self) -> dict[str, float | None]:
        confusion, ranked = self.confusion, (self.truth, self.scores)
        uneven = {"weights": self.weights} if np.ptp(self.weights) else {}
        ratios = ("precision", "recall", "false_alarm_rate", "f1", "accuracy")
        return {
            **{name: getattr(confusion, name) for name in ratios},
            "roc_auc": roc_auc(*ranked, **uneven),
            "average_precision": average_precision(*ranked, **uneven),
            "brier": float(np.average((self.scores - self.truth) ** 2, weights=self.weights)),
            **{
                f"recall_at_{rate * 100:g}%": recall_at(*ranked, rate, **uneven)
                for rate in FALSE_ALARM_RATES
            },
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
    other_labels: dict[str, Confusion]  # the file's other classes, against a flag of any class
    likeliest: NDArray[np.float64] | None  # true class x likeliest class, with harmless last
    unreadable: int
    identities: list[GroupFigures]
    groups: list[GroupFigures]
    false_alarms: list[Mistake]
    misses: list[Mistake]
    terms: list[tuple[str, int, int]]  # a term, the flags that it drove, and how many were right

    @property
    def rows(self) -> int:
        return len(self.outcomes[ALL].truth)

    @property
    def likeliest_accuracy(self) -> float | None:
        return None if self.likeliest is None else self.likeliest.trace() / self.likeliest.sum()

    def as_json(self) -> dict[str, Any]:
        """Figures only, with no text of any post."""
        figures = {
            name: each.figures() | {"confusion": vars(each.confusion)}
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

    def fairness_json(self) -> dict[str, Any]:
        kinds = {"identity_terms": self.identities, "groups": self.groups}
        return {
            kind: {
                group.name: {
                    "harmless_rows": group.harmless_rows,
                    "false_alarm_rate": group.confusion.false_alarm_rate,
                    "interval": [group.low, group.high],
                    "recall": group.confusion.recall,
                }
                for group in groups
            }
            for kind, groups in kinds.items()
        }


class Tally:
    """Gathers an Evaluation. `labels` are the file's classes, which need not be the model's."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = tuple(labels)
        self._classes: tuple[str, ...] = ()
        self._thresholds: dict[str, float] = {}
        self._parts: list[tuple[NDArray[Any], ...]] = []
        self._identities, self._groups = GroupTally(), GroupTally()
        self._worst: defaultdict[bool, list[Mistake]] = defaultdict(list)
        self._terms: Counter[str] = Counter()
        self._right_terms: Counter[str] = Counter()

    def add(self, batch: Batch, judged: Judgement) -> None:
        self._classes, self._thresholds = judged.classes, dict(judged.thresholds)
        truth = truth_matrix(batch.labels, self._labels)
        columns = judged.score, judged.scores, judged.over, judged.unreadable
        self._parts.append((truth, np.array(batch.weights), *columns))
        abusive = np.asarray(truth.any(axis=1))
        outcomes = zip(abusive.tolist(), judged.flagged.tolist(), batch.weights, strict=True)
        for row, outcome in enumerate(outcomes):
            text = batch.posts[row].text
            self._identities.add(identity_terms(text), *outcome)
            self._groups.add(filter(None, [batch.groups[row].casefold()]), *outcome)
            terms = {text[start:end].lower()[:_LONGEST_TERM] for start, end, _ in judged.spans(row)}
            self._terms.update(terms)
            self._right_terms.update(terms if abusive[row] else ())
        for flagged in (True, False):
            wrong = np.flatnonzero((judged.flagged == flagged) & (abusive != flagged))
            self._keep_worst(batch, judged, wrong, flagged)

    def result(self) -> Evaluation:
        truth, weights, score, scores, over, unreadable = map(
            np.concatenate, zip(*self._parts, strict=True)
        )
        abusive, flagged = np.asarray(truth.any(axis=1)), np.asarray(over.any(axis=1))
        label_of = {name: truth[:, place] for place, name in enumerate(self._labels)}
        if len(self._labels) == len(self._classes) == 1:
            label_of = {self._classes[0]: truth[:, 0]}
        outcomes = {ALL: Outcomes(abusive, score, flagged, weights)}
        for place, name in enumerate(self._classes):
            if name in label_of:
                outcomes[name] = Outcomes(
                    label_of.pop(name), scores[:, place], over[:, place], weights
                )

        likeliest = None
        if len(outcomes) > len(self._classes) > 1 and not label_of and truth.sum(1).max() <= 1:
            true = np.column_stack([outcomes[name].truth for name in self._classes])
            likeliest = np.zeros((len(outcomes), len(outcomes)))
            cells = np.c_[true, ~true.any(1)].argmax(1), np.c_[scores, 1 - score].argmax(1)
            np.add.at(likeliest, cells, weights)
        terms = sorted(self._terms.items(), key=lambda item: (-item[1], item[0]))[:24]
        return Evaluation(
            outcomes,
            self._thresholds,
            {name: Confusion.of(rows, flagged, weights) for name, rows in label_of.items()},
            likeliest,
            int(unreadable.sum()),
            self._identities.worst_first(),
            self._groups.worst_first(),
            self._worst[True],
            self._worst[False],
            [(term, flags, self._right_terms[term]) for term, flags in terms],
        )

    def _keep_worst(
        self, batch: Batch, judged: Judgement, wrong: NDArray[np.intp], flagged: bool
    ) -> None:
        sign = 1 if flagged else -1
        for row in heapq.nlargest(_MISTAKES, wrong, key=lambda row: sign * judged.score[row]):
            post, over = batch.posts[row], np.flatnonzero(judged.over[row])
            classes = tuple(judged.classes[place] for place in over) or batch.labels[row]
            evidence = sorted({(start, end) for start, end, _ in judged.spans(row)})
            self._worst[flagged].append(
                Mistake(post.id or "", post.text, float(judged.score[row]), classes, evidence)
            )
        self._worst[flagged].sort(key=lambda mistake: -sign * mistake.score)
        del self._worst[flagged][_MISTAKES:]
