"""Scoring a labelled file in batches, to evaluate a model or to tune its thresholds."""

from collections.abc import Iterator
from pathlib import Path

from upstander.measuring.thresholds import ALL
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.judgement import Judgement
from upstander.trainer.evaluation.evaluator import Evaluator
from upstander.trainer.evaluation.results import Evaluation
from upstander.trainer.progress import ProgressCallback
from upstander.trainer.reading import Layout, PostBatch, PostFile

_SAMPLE = 500
_WORSE_THAN_CHANCE = 0.4


class FileEvaluator:
    """Of the posts themselves, only an evenly spread `sample` is kept."""

    def __init__(self, path: Path, layout: Layout, model: Classifier) -> None:
        card = model.info
        self.file = PostFile(
            path,
            layout,
            labelled=True,
            features=[column.name for column in card.columns],
            context=None,
            needs_text=card.reads_text,
        )
        self.sample: list[Post] = []
        self._model = model
        self._evaluator = Evaluator(self.file.classes)

    def judge(
        self, progress: ProgressCallback, *, evidence: bool
    ) -> Iterator[tuple[PostBatch, Judgement]]:
        done, stride = 0, max(self.file.rows // _SAMPLE, 1)
        for batch in self.file.batches():
            progress("Scoring", done, self.file.rows)
            texts, features = [p.text for p in batch.posts], [p.features for p in batch.posts]
            judged = self._model.judge(texts, features, evidence=evidence)
            self._evaluator.add(batch, judged)
            self.sample += batch.posts[-done % stride :: stride]
            done += len(texts)
            yield batch, judged
        if not done:
            raise UpstanderError("No row has a label; name the right column with --label-column.")

    def result(self) -> Evaluation:
        return self._evaluator.result()

    def notes(self, evaluation: Evaluation) -> list[str]:
        auc = evaluation.outcomes[ALL].figures()["roc_auc"]
        if auc is None:
            return [*self.file.notes, "The file has a single class, so some figures are absent."]
        if auc < _WORSE_THAN_CHANCE:
            return [*self.file.notes, "The model does worse than chance; check --benign-label."]
        return self.file.notes
