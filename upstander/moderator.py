"""The Python API. The command line imports this too, so heavy libraries load only on demand."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from upstander.schemas.decision import Decision
    from upstander.schemas.post import Features
    from upstander.scoring.classifier import Classifier
    from upstander.scoring.judgement import Judgement
    from upstander.scoring.registry.hot_swap import ModelSource

_BATCH = 4096


class Moderator:
    """Judges posts exactly as a worker with the same model does.

    >>> moderator = Moderator.load("starter")
    >>> [one.flagged for one in moderator.judge(["Lovely photo!", "You are a worthless idiot."])]
    [False, True]
    """

    def __init__(self, source: ModelSource) -> None:
        self._source = source

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        """Load a folder, a published version, "starter" or "starter-fast".

        With none, it loads the starter or, where Redis is configured, follows the registry: a
        promotion, a rollback or a new threshold takes effect within a second, between calls.
        """
        from upstander.schemas.settings import load_settings
        from upstander.scoring.registry.hot_swap import open_models

        config = os.environ.get("UPSTANDER_CONFIG")
        return cls(open_models(load_settings(Path(config) if config else None), path))

    def close(self) -> None:
        """Stop following the registry, and keep the current model. Dropping it does the same."""
        self._source.close()

    @property
    def _model(self) -> Classifier:
        return self._source.current().live

    @property
    def version(self) -> str:
        return self._model.version

    @property
    def classes(self) -> tuple[str, ...]:
        """The columns of `scores`."""
        return tuple(self._model.classes)

    @property
    def thresholds(self) -> dict[str, float]:
        """A class that is turned off has none."""
        return dict(self._model.thresholds)

    def scores(
        self, texts: Iterable[str], features: Iterable[Features | None] | None = None
    ) -> NDArray[np.floating]:
        """An array of posts by classes, each from 0 to 1."""
        import numpy as np

        model = self._model
        parts = [batch.scores for batch in _judge(model, texts, features, evidence=False)]
        return np.concatenate(parts) if parts else np.empty((0, len(model.classes)))

    def judge(
        self, texts: Iterable[str], features: Iterable[Features | None] | None = None
    ) -> list[Decision]:
        """A decision for each post. `features` are for a model that takes extra columns."""
        batches = _judge(self._model, texts, features, evidence=True)
        return [decision for batch in batches for decision in batch.decisions()]


def _judge(
    model: Classifier,
    texts: Iterable[str],
    features: Iterable[Features | None] | None,
    *,
    evidence: bool,
) -> Iterator[Judgement]:
    if isinstance(texts, str):
        raise TypeError("Pass a list of posts; one string would be judged letter by letter.")
    rows = (
        ((text, None) for text in texts) if features is None else zip(texts, features, strict=True)
    )
    while batch := list(islice(rows, _BATCH)):
        some_texts, some_features = zip(*batch, strict=True)
        if wrong := [type(text).__name__ for text in some_texts if not isinstance(text, str)]:
            raise TypeError(f"Each post must be a string, and one is a {wrong[0]}.")
        yield model.judge(some_texts, some_features, evidence=evidence)
