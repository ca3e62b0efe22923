"""The model that training builds on."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.card import MOST_ADAPTATIONS
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.scoring.deciding import decide
from upstander.scoring.models.model import Scores
from upstander.trainer.dataset import Dataset
from upstander.trainer.jobs import ProgressCallback, judge_on_all_cores, silent

_ROWS_AT_ONCE = 2000


class Base:
    """A classifier that scores each post once, however many folds the post is in."""

    def __init__(self, classifier: Classifier) -> None:
        adaptation = classifier.bundle.card.adaptation
        if adaptation and adaptation.depth == MOST_ADAPTATIONS:
            raise UpstanderError(
                f"{classifier.version} is {MOST_ADAPTATIONS} adaptations deep, which is the limit; "
                "put all of your labels in one file, and build on the starter."
            )
        self.classifier = classifier
        self.classes, self.thresholds = classifier.classes, classifier.thresholds
        self._scored: dict[Hashable, tuple[list[float], str]] = {}

    def __getstate__(self) -> tuple[Any, ...]:
        """Pickle the scores and the bundle, from which another process loads the model again."""
        return self.classifier.bundle, self.thresholds, self._scored

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        bundle, self.thresholds, self._scored = state
        self.classifier = Classifier(bundle, self.thresholds)
        self.classes = self.classifier.classes

    def scores(self, data: Dataset, progress: ProgressCallback = silent) -> Scores:
        """Scores and languages only, with no evidence."""
        keys = list(map(self._key, data.posts))
        new = [row for row, key in enumerate(keys) if key not in self._scored]
        for start in range(0, len(new), _ROWS_AT_ONCE):
            progress("Scoring with the base", start, len(new))
            rows = new[start : start + _ROWS_AT_ONCE]
            posts = [data.posts[row] for row in rows]
            judged = judge_on_all_cores(self.classifier, posts, evidence=False)
            scores = np.column_stack([judged.scores, judged.score]).tolist()
            results = zip(scores, judged.languages(range(len(rows))), strict=True)
            self._scored.update(zip((keys[row] for row in rows), results, strict=True))
        table = np.reshape([self._scored[key][0] for key in keys], (-1, len(self.classes) + 1))
        no, none = np.zeros(len(keys), np.bool_), np.zeros(len(keys), np.int64)
        return Scores(
            by_class=table[:, :-1],
            overall=table[:, -1],
            languages=np.array([self._scored[key][1] for key in keys], np.str_),
            unreadable=no,
            second_stage=no,
            words=none,
            unknown_words=none,
            explain=lambda posts, classes: np.empty((0, 3), np.int64),
        )

    def flags(self, data: Dataset) -> NDArray[np.bool_]:
        """Whether the base flags each row, for each of its classes."""
        return decide(self.scores(data).by_class, self.classes, self.thresholds)

    def _key(self, post: Post) -> Hashable:
        features = post.features or {}
        return post.text, *(features.get(column.name) for column in self.classifier.info.columns)
