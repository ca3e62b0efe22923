"""Scoring a labelled file in batches, to evaluate a model or to tune its thresholds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from upstander.measuring.incidents.offline import IncidentFinder
from upstander.measuring.thresholds import ALL
from upstander.measuring.tuning import TuningSample
from upstander.schemas.errors import UpstanderError
from upstander.schemas.incident import Incident
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.judgement import Judgement
from upstander.trainer.evaluation.evaluator import Evaluator
from upstander.trainer.evaluation.results import Evaluation
from upstander.trainer.progress import ProgressCallback
from upstander.trainer.reading import Layout, PostBatch, PostFile

_SAMPLE = 500
_WORSE_THAN_CHANCE = 0.4


@dataclass(frozen=True)
class FileEvaluation:
    evaluation: Evaluation
    incidents: list[Incident] | None  # None if the file has neither targets nor threads
    sample: list[Post]  # evenly spread through the file
    notes: list[str]


def evaluate_file(
    path: Path,
    layout: Layout,
    classifier: Classifier,
    finder: IncidentFinder,
    progress: ProgressCallback,
    *,
    evidence: bool,
) -> FileEvaluation:
    file = PostFile.for_model(path, layout, classifier.info, labelled=True, context=None)
    evaluator, sample = Evaluator(file.classes), []
    done, stride = 0, max(file.rows // _SAMPLE, 1)
    progress("Scoring", done, file.rows)
    for batch, judged in _judged_batches(file, classifier, evidence=evidence):
        evaluator.add(batch, judged)
        if file.has_targets:
            finder.add(batch.posts, judged)
        sample += batch.posts[-done % stride :: stride]
        done += len(batch.posts)
        progress("Scoring", done, file.rows)
    if not done:
        raise UpstanderError("No row has a label; name the right column with --label-column.")
    evaluation = evaluator.result()
    incidents = finder.incidents() if file.has_targets else None
    return FileEvaluation(
        evaluation, incidents, sample, [*file.notes, *_warnings(file, evaluation)]
    )


def sample_of_file(
    path: Path, layout: Layout, classifier: Classifier
) -> tuple[TuningSample, list[str]]:
    """The file's scores and labels, and the notes on how it was read."""
    file = PostFile.for_model(path, layout, classifier.info, labelled=True)
    scores, labels, weights = [], [], []
    for batch, judged in _judged_batches(file, classifier, evidence=False):
        scores.append(judged.scores)
        labels += batch.labels
        weights += batch.weights
    if not labels:
        raise UpstanderError(f"No row of {path} has a label; check --label-column.")
    uneven = weights if len(set(weights)) > 1 else None
    return TuningSample.of(classifier.classes, np.vstack(scores), labels, uneven), file.notes


def _judged_batches(
    file: PostFile, classifier: Classifier, *, evidence: bool
) -> Iterator[tuple[PostBatch, Judgement]]:
    for batch in file.batches():
        texts, features = [p.text for p in batch.posts], [p.features for p in batch.posts]
        yield batch, classifier.judge(texts, features, evidence=evidence)


def _warnings(file: PostFile, evaluation: Evaluation) -> Iterator[str]:
    auc = evaluation.outcomes[ALL].figures()["roc_auc"]
    if auc is None:
        yield "The file has a single class, so some figures are absent."
    elif auc < _WORSE_THAN_CHANCE:
        yield "The model does worse than chance; check --benign-label."
    if file.has_targets and not file.time_column:
        yield "With no --time-column, the whole file counts as one window for incidents."
