"""A recipe's features and columns, fitted to training rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from upstander.schemas.cleaning import Cleaning
from upstander.schemas.columns import CategoryColumn, Column, NumberColumn
from upstander.schemas.errors import UpstanderError, import_extra
from upstander.schemas.post import Features, FeatureValue
from upstander.scoring.features.blocks import (
    Block,
    hashing_block,
    matrix,
    vector_block,
    vocabulary_block,
)
from upstander.scoring.features.columns import as_category, as_numbers, column_matrix
from upstander.scoring.features.counting import TermCounts, count_terms
from upstander.text.cleaning import Words, clean
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.features.in_parts import clean_in_parts, runs_of, stacked
from upstander.trainer.features.selection import best, select
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.recipes.recipe import Columns, Feature, Recipe

_MIN_ROWS_OF_A_VALUE = 3  # a rarer answer could identify someone
_MAX_VALUES = 200


@dataclass(frozen=True)
class Inputs:
    """`scales` multiply the inputs for fitting, and are then folded into the first layer."""

    cleaning: Cleaning
    blocks: list[Block]
    columns: tuple[Column, ...]
    scales: NDArray[np.float32]

    def matrix(self, texts: Sequence[str], features: Sequence[Features]) -> csr_matrix:
        parts = (self._part(texts[run], features[run]) for run in runs_of(len(texts)))
        return stacked(parts, len(self.scales))

    def _part(self, texts: Sequence[str], features: Sequence[Features]) -> csr_matrix:
        words = clean(texts, self.cleaning)
        inputs = matrix(words, self.blocks, column_matrix(self.columns, features))
        inputs.data *= self.scales[inputs.indices]
        inputs.eliminate_zeros()  # XGBoost tells a stored zero from an absent one; serving doesn't
        return inputs


def fit_inputs(recipe: Recipe, data: Dataset, seed: int) -> Inputs:
    blocks = _blocks(recipe, data, seed) if recipe.features else []
    columns = fit_columns(recipe.columns, data.features)
    widths = [*(block.width for block in blocks), sum(len(each.inputs) for each in columns)]
    if not sum(widths):
        raise UpstanderError(
            "No term or answer is shared by several rows, so nothing can be learned; add rows."
        )
    weights = [*(feature.weight for feature in recipe.features), recipe.columns.weight]
    scales = np.repeat(weights, widths).astype(np.float32)
    if KINDS[recipe.model.kind].grows_trees:  # they have no layer to fold scales into, nor a need
        scales[:] = 1
    return Inputs(recipe.cleaning, blocks, columns, scales)


def fit_columns(settings: Columns, features: Sequence[Features]) -> tuple[Column, ...]:
    return tuple(
        _column(name, [row.get(name) for row in features], settings) for name in settings.use
    )


def _column(name: str, values: list[FeatureValue], settings: Columns) -> Column:
    numbers = as_numbers(values, log=settings.scaling == "log")
    known = numbers[~np.isnan(numbers)]
    if len(known) < len(values) - values.count(None) or not len(known):
        counts = Counter(filter(None, map(as_category, values))).most_common(_MAX_VALUES)
        usual = sorted(value for value, count in counts if count >= _MIN_ROWS_OF_A_VALUE)
        return CategoryColumn(name=name, values=tuple(usual))
    fill = float(known.mean() if settings.impute == "mean" else np.median(known))
    filled = np.nan_to_num(numbers, nan=fill)
    centre, scale = {
        "minmax": (filled.min(), np.ptp(filled)),
        "none": (0, 1),
    }.get(settings.scaling, (filled.mean(), filled.std()))
    return NumberColumn(
        name=name,
        log=settings.scaling == "log",
        fill=fill,
        centre=centre,
        scale=scale if np.ptp(filled) else 1,
    )


def _blocks(recipe: Recipe, data: Dataset, seed: int) -> list[Block]:
    words = clean_in_parts(data.texts, recipe.cleaning)
    listed = [feature for feature in recipe.features if feature.has_vocabulary]
    counts = [_count(words, feature) for feature in listed]
    if recipe.selection:
        weightings = [feature.effective_weighting for feature in listed]
        counts = select(recipe.selection, list(zip(counts, weightings, strict=True)), data)
    blocks = []
    for feature in recipe.features:
        if feature.has_vocabulary:
            blocks.append(vocabulary_block(counts.pop(0), feature.effective_weighting))
        elif feature.kind == "hashing":
            blocks.append(
                hashing_block(words, feature.terms, feature.effective_weighting, feature.buckets)
            )
        else:
            blocks.append(_word2vec(words, feature, seed))
    return blocks


def _count(words: Words, feature: Feature) -> TermCounts:
    counts = count_terms(words, feature.terms, feature.min_posts)
    too_many = len(counts.keys) > feature.max_terms
    return counts.select(best(counts.posts, feature.max_terms)) if too_many else counts


def _word2vec(words: Words, feature: Feature, seed: int) -> Block:
    gensim = import_extra("gensim.models", "recipes")
    usual = set(_count(words, feature).names())
    if not usual:
        raise UpstanderError("No word is in several posts, so word2vec can't learn; add rows.")
    posts = [[word for word in post if word in usual] for post in words.lists()]
    vectors = gensim.Word2Vec(
        posts, vector_size=feature.dimensions, min_count=1, sg=1, epochs=10, workers=1, seed=seed
    ).wv
    return vector_block(vectors.index_to_key, vectors.vectors)
