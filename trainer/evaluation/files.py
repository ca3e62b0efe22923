"""Scores a file in batches, to evaluate a model, try a policy or tune thresholds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from upstander.measuring.incidents.tracker import IncidentFinder
from upstander.measuring.thresholds import ALL, TuningSample
from upstander.schemas.messages import Incident
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.policy_changes import PolicyChanges
from upstander.trainer.evaluation.evaluator import Evaluation, Evaluator
from upstander.trainer.jobs import ProgressCallback, judge_on_all_cores
from upstander.trainer.reader import Layout, PostFile

_SAMPLE = 500
_WORSE_THAN_CHANCE = 0.4


@dataclass(frozen=True)
class FileEvaluation:
    evaluation: Evaluation | None  # None if a policy is tried on a file with no labels
    incidents: list[Incident] | None  # None if the file has neither targets nor threads
    sample: list[Post]  # evenly spread through the file
    notes: list[str]
    changes: PolicyChanges | None = None
    before: Evaluation | None = None


def evaluate_file(
    path: Path,
    layout: Layout,
    classifier: Classifier,
    finder: IncidentFinder,
    progress: ProgressCallback,
    *,
    evidence: bool,
    before: Classifier | None = None,
) -> FileEvaluation:
    """Evaluate a file, whose labels are optional if `before` has a policy to compare with."""
    needs_labels = None if before else True
    file = PostFile.for_model(path, layout, classifier.info, labelled=needs_labels, context=None)
    now, earlier, changes = Evaluator(file.classes), Evaluator(file.classes), PolicyChanges()
    sample: list[Post] = []
    done, stride = 0, max(file.rows // _SAMPLE, 1)
    progress("Scoring", done, file.rows)
    unlabelled = file.batches(unlabelled=True) if before and file.labels else ()
    for batch in chain(unlabelled, file.batches()):
        judged = judge_on_all_cores(classifier, batch.posts, evidence=evidence)
        if batch.labels:
            now.add(batch, judged)
        if before:
            judged_before = judge_on_all_cores(before, batch.posts, evidence=False)
            changes.add(batch.posts, judged_before, judged)
            if batch.labels:
                earlier.add(batch, judged_before)
        if file.has_targets:
            finder.add(batch.posts, judged)
        sample += batch.posts[-done % stride :: stride]
        done += len(batch.posts)
        progress("Scoring", done, file.rows)
    evaluation = now.result() if file.labels else None
    return FileEvaluation(
        evaluation,
        finder.incidents() if file.has_targets else None,
        sample,
        [*file.notes, *_warnings(file, classifier, evaluation)],
        changes if before else None,
        earlier.result() if before and file.labels else None,
    )


def sample_of_file(
    path: Path, layout: Layout, classifier: Classifier, progress: ProgressCallback
) -> tuple[TuningSample, list[str]]:
    """The file's scores and labels, and the notes on how it was read."""
    file = PostFile.for_model(path, layout, classifier.info, labelled=True)
    labels: list[tuple[str, ...]] = []
    scores, weights = [], []
    for batch in file.batches():
        progress("Scoring", len(labels), file.rows)
        scores.append(judge_on_all_cores(classifier, batch.posts, evidence=False).scores)
        labels += batch.labels
        weights += batch.weights
    uneven = weights if len(set(weights)) > 1 else None
    return TuningSample.of(classifier.classes, np.vstack(scores), labels, uneven), file.notes


def _warnings(
    file: PostFile, classifier: Classifier, evaluation: Evaluation | None
) -> Iterator[str]:
    if evaluation:
        auc = evaluation.outcomes[ALL].sweep.roc_auc()
        if auc is None:
            yield "The file has a single class, so some figures are absent."
        elif auc < _WORSE_THAN_CHANCE:
            yield "The model does worse than chance; check --benign-label."
    yield from policy_notes(file, classifier)
    if file.has_targets and not file.time_column:
        yield "With no --time-column, the whole file counts as one window for incidents."


def policy_notes(file: PostFile, classifier: Classifier) -> Iterator[str]:
    """What to tell the user of a file that was judged under a policy."""
    if policy := classifier.policy:
        yield f"Judged under the policy {policy.version}."
        if policy.communities and not file.has_communities:
            yield "With no --community-column, none of the policy's rules for a community applies."
