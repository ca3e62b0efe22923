"""SHAP values of a model's columns. They use only its scores, so any kind of model works."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.errors import import_extra
from upstander.schemas.post import FeatureValue, Post
from upstander.scoring.classifier import Classifier

TEXT = "(the text)"
_EXPLAINED = 150
_BACKGROUND = 30


@dataclass(frozen=True)
class Shapley:
    """For each input, the rows' values and what those add to their overall scores."""

    values: dict[str, list[FeatureValue]]
    effects: dict[str, NDArray[np.float64]]

    @property
    def strongest_first(self) -> list[str]:
        return sorted(self.effects, key=lambda name: -np.abs(self.effects[name]).mean())


def explain(classifier: Classifier, posts: Sequence[Post]) -> Shapley:
    """The whole text counts as one input, and so does a category with all of its values."""
    shap = import_extra("shap", "reports")
    info = classifier.info
    chosen = [posts[row] for row in np.random.default_rng(0).permutation(len(posts))[:_EXPLAINED]]
    values = {
        column.name: [(post.features or {}).get(column.name) for post in chosen]
        for column in info.columns
    }
    names = [*values, *[TEXT] * info.reads_text]

    def score(mixes: NDArray[np.float64]) -> NDArray[np.float64]:
        """A mix says, for each input, which row it is taken from."""
        rows = mixes.astype(int).tolist()
        texts = [chosen[mix[-1]].text if info.reads_text else "" for mix in rows]
        features = [
            {name: values[name][row] for name, row in zip(values, mix, strict=False)}
            for mix in rows
        ]
        return classifier.judge(texts, features, evidence=False).score

    own_rows = np.repeat(np.arange(len(chosen), dtype=float)[:, None], len(names), axis=1)
    explainer = shap.PermutationExplainer(score, own_rows[-_BACKGROUND:], seed=0)
    effects = explainer(own_rows, max_evals=2 * len(names) + 1, silent=True).values
    return Shapley(values, dict(zip(names, effects.T, strict=True)))
