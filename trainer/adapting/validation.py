"""A correction's scores on rows and sentences that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.abuse import is_abuse
from upstander.trainer.adapting.fitting import Fold
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.evaluation.suspects import SuspectLabel, suspect_labels


@dataclass(frozen=True)
class Validation:
    """Scores have a column for each of the rows' classes."""

    rows: Dataset
    scores: NDArray[np.float64]
    applies: NDArray[np.bool_]  # whether each row is in one of the file's languages
    sentence_scores: NDArray[np.float64]  # of the harmless ones

    @classmethod
    def of(cls, folds: Sequence[Fold]) -> Self:
        scores, applies, of_sentences = [], [], []
        for draft, held, sentences in folds:
            taught = draft.taught(Dataset.concatenate([held, sentences]))
            scores.append(taught.scores[: len(held)])
            applies.append(taught.applies[: len(held)])
            of_sentences.append(taught.scores[len(held) :][~sentences.abusive])
        rows = Dataset.concatenate([fold.held for fold in folds])
        return cls(rows, np.vstack(scores), np.hstack(applies), np.vstack(of_sentences))

    def suspects(self) -> list[SuspectLabel]:
        rows, scores = self.rows.take(self.applies), self.scores[self.applies]
        abuse = scores[:, list(map(is_abuse, rows.classes))]
        overall = abuse.sum(axis=1).clip(max=1) if rows.exclusive else abuse.max(axis=1, initial=0)
        batch, by_class = rows.as_batch(), dict(zip(rows.classes, scores.T, strict=True))
        return suspect_labels(batch.posts, batch.labels, overall, by_class)
