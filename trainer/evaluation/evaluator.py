"""Accumulating an evaluation over batches. Of the text, only a few mistakes are kept."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.fairness import GroupCounter, identity_terms
from upstander.measuring.figures import ConfusionMatrix, any_abuse
from upstander.measuring.thresholds import ALL
from upstander.schemas.classes import abuse_among, is_abuse
from upstander.scoring.results import Judgement
from upstander.trainer.dataset import Dataset, truth_matrix
from upstander.trainer.evaluation.results import (
    Evaluation,
    LabelError,
    Mistake,
    Outcomes,
    find_label_errors,
    shortlist,
)
from upstander.trainer.reader import PostBatch

_MISTAKES = 10
_TERMS = 24
_MAX_TERM_LENGTH = 40


class Evaluator:
    """Sums up batches. `labels` are the file's classes, which need not be the model's.

    A call for help is not abuse, so it counts only in the figures of its own class.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = tuple(labels)
        self._classes: tuple[str, ...] = ()
        self._thresholds: dict[str, float] = {}
        self._parts: list[tuple[NDArray[Any], ...]] = []
        self._identities, self._groups = GroupCounter(), GroupCounter()
        self._worst: defaultdict[bool, list[Mistake]] = defaultdict(list)
        self._label_errors: list[LabelError] = []
        self._terms: Counter[str] = Counter()
        self._right_terms: Counter[str] = Counter()

    def add(self, batch: PostBatch, judged: Judgement) -> None:
        self._classes, self._thresholds = judged.classes, dict(judged.thresholds)
        truth = truth_matrix(batch.labels, self._labels)
        columns = judged.score, judged.scores, judged.over, judged.unreadable
        abusive, flags = any_abuse(truth, self._labels), judged.flagged_for_abuse
        self._parts.append((truth, np.array(batch.weights), flags, *columns))
        outcomes = zip(abusive.tolist(), flags.tolist(), batch.weights, strict=True)
        for post, group, outcome in zip(batch.posts, batch.groups, outcomes, strict=True):
            if identities := identity_terms(post.text):
                self._identities.add(identities, *outcome)
            if group:
                self._groups.add([group.casefold()], *outcome)
        for row in np.flatnonzero(flags).tolist():
            text, spans = batch.posts[row].text, _spans(judged, row)
            terms = {text[start:end].lower()[:_MAX_TERM_LENGTH] for start, end in spans}
            self._terms.update(terms)
            self._right_terms.update(terms if abusive[row] else ())
        for flagged in (True, False):
            wrong = np.flatnonzero((flags == flagged) & (abusive != flagged))
            self._keep_worst(batch, judged, wrong, flagged)
        self._keep_label_errors(batch, judged)

    def result(self) -> Evaluation:
        truth, weights, flagged, score, scores, over, unreadable = map(
            np.concatenate, zip(*self._parts, strict=True)
        )
        abusive = any_abuse(truth, self._labels)
        label_of = {name: truth[:, place] for place, name in enumerate(self._labels)}
        if len(self._labels) == len(self._classes) == 1 and self._are_all_abuse():
            label_of = {self._classes[0]: truth[:, 0]}
        outcomes = {ALL: Outcomes(abusive, score, flagged, weights)}
        for place, name in enumerate(self._classes):
            if name in label_of:
                outcomes[name] = Outcomes(
                    label_of.pop(name), scores[:, place], over[:, place], weights
                )

        # A lone label is the overall figure.
        unmatched = {
            name: label_of[name] for name in abuse_among(label_of) if len(self._labels) > 1
        }
        terms = sorted(self._terms.items(), key=lambda item: (-item[1], item[0]))[:_TERMS]
        return Evaluation(
            outcomes,
            self._thresholds,
            {name: ConfusionMatrix.of(rows, flagged, weights) for name, rows in unmatched.items()},
            None if label_of else _class_confusion(outcomes),
            int(unreadable.sum()),
            self._identities.worst_first(),
            self._groups.worst_first(),
            self._worst[True],
            self._worst[False],
            self._label_errors,
            [(term, flags, self._right_terms[term]) for term, flags in terms],
        )

    def _are_all_abuse(self) -> bool:
        return all(map(is_abuse, [*self._labels, *self._classes]))

    def _keep_label_errors(self, batch: PostBatch, judged: Judgement) -> None:
        """Keep the likeliest label errors, among the posts that the model could read."""
        read = ~judged.unreadable
        kept = read.tolist()
        posts, labels = list(compress(batch.posts, kept)), list(compress(batch.labels, kept))
        by_class = zip(judged.classes, judged.scores[read].T, strict=True)
        shared = {name: scores for name, scores in by_class if name in self._labels}
        found = find_label_errors(posts, labels, judged.score[read], shared)
        self._label_errors = shortlist([*self._label_errors, *found])

    def _keep_worst(
        self, batch: PostBatch, judged: Judgement, wrong: NDArray[np.intp], flagged: bool
    ) -> None:
        sign = 1 if flagged else -1
        if len(kept := self._worst[flagged]) == _MISTAKES:
            wrong = wrong[sign * judged.score[wrong] > sign * kept[-1].score]
        for row in heapq.nlargest(_MISTAKES, wrong, key=lambda row: sign * judged.score[row]):
            post, [decided] = batch.posts[row], judged.predictions([row])
            classes = tuple(abuse_among(decided["classes"] if flagged else batch.labels[row]))
            evidence = sorted(_spans(judged, row))
            self._worst[flagged].append(
                Mistake(post.id or "", post.text, float(judged.score[row]), classes, evidence)
            )
        self._worst[flagged].sort(key=lambda mistake: -sign * mistake.score)
        del self._worst[flagged][_MISTAKES:]


def evaluate(data: Dataset, judged: Judgement) -> Evaluation:
    evaluator = Evaluator(data.classes)
    evaluator.add(data.as_batch(), judged)
    return evaluator.result()


def _class_confusion(outcomes: dict[str, Outcomes]) -> NDArray[np.float64] | None:
    """The true class by the likeliest, if there are several and no row is in two."""
    _, *classes = outcomes.values()
    truth = np.array([outcome.truth for outcome in classes])
    if len(classes) < 2 or truth.sum(axis=0).max() > 1:
        return None
    true = np.vstack([truth, ~truth.any(axis=0)]).argmax(axis=0)
    scores = np.array([outcome.scores for outcome in classes])
    likeliest = np.vstack([scores, 1 - scores.sum(axis=0)]).argmax(axis=0)
    confusion = np.zeros((len(outcomes), len(outcomes)))
    np.add.at(confusion, (true, likeliest), outcomes[ALL].weights)
    return confusion


def _spans(judged: Judgement, row: int) -> set[tuple[int, int]]:
    """The evidence of abuse in a post."""
    return {(start, end) for start, end, name in judged.spans(row) if is_abuse(name)}
