"""A model's inputs: a recipe's terms and columns, chosen and fitted on the training rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.feature_selection import chi2

from upstander.schemas.card import CategoryColumn, Cleaning, Column, NumberColumn, Terms, Weighting
from upstander.schemas.errors import UpstanderError, import_extra
from upstander.schemas.post import FeatureValue, Post
from upstander.scoring.features.blocks import (
    Block,
    TermCounts,
    as_category,
    as_numbers,
    column_matrix,
    count_terms,
    hashing_block,
    matrix,
    vector_block,
    vocabulary_block,
)
from upstander.text.words import Words, clean
from upstander.trainer.dataset import Dataset
from upstander.trainer.models.catalogue import KINDS
from upstander.trainer.recipe import Columns, Feature, Recipe, Selection

_MIN_ROWS_OF_A_VALUE = 3  # a rarer answer could identify someone
_MAX_VALUES = 200
_ROUNDS = 200


@dataclass(frozen=True)
class Inputs:
    """Turns posts into a matrix. `scales` multiply it, and are later folded into the weights."""

    cleaning: Cleaning
    blocks: list[Block]
    columns: tuple[Column, ...]
    scales: NDArray[np.float32]

    def matrix(self, posts: Sequence[Post]) -> csr_matrix:
        words = clean([post.text for post in posts], self.cleaning)
        columns = column_matrix(self.columns, [post.features for post in posts])
        inputs = matrix(words, self.blocks, columns)
        inputs.data *= self.scales[inputs.indices]
        inputs.eliminate_zeros()  # XGBoost tells a stored zero from an absent one; serving doesn't
        return inputs


def fit_inputs(recipe: Recipe, data: Dataset, seed: int) -> Inputs:
    blocks = _blocks(recipe, data, seed) if recipe.features else []
    columns = fit_columns(recipe.columns, data)
    widths = [*(block.width for block in blocks), sum(len(column.inputs) for column in columns)]
    if not sum(widths):
        raise UpstanderError(
            "No term or answer is shared by several rows, so nothing can be learned; add rows."
        )
    weights = [*(feature.weight for feature in recipe.features), recipe.columns.weight]
    scales = np.repeat(weights, widths).astype(np.float32)
    if KINDS[recipe.model.kind].grows_trees:  # they have no layer to fold scales into, nor a need
        scales[:] = 1
    return Inputs(recipe.cleaning, blocks, columns, scales)


def fit_columns(settings: Columns, data: Dataset) -> tuple[Column, ...]:
    return tuple(_column(name, data.values(name), settings) for name in settings.use)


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
    words = clean(data.texts, recipe.cleaning)
    listed = [feature for feature in recipe.features if feature.has_vocabulary]
    counts = [_count(words, feature) for feature in listed]
    if recipe.selection:
        weightings = [feature.effective_weighting for feature in listed]
        counts = _select(recipe.selection, list(zip(counts, weightings, strict=True)), data)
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
    return counts.select(_best(counts.posts, feature.max_terms)) if too_many else counts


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


def _select(
    selection: Selection, counted: Sequence[tuple[TermCounts, Weighting]], data: Dataset
) -> list[TermCounts]:
    """Keep the best terms of all the vocabularies together."""
    scores = [_term_scores(selection, counts, weighting, data) for counts, weighting in counted]
    kept = np.zeros(sum(map(len, scores)), bool)
    kept[_best(np.concatenate(scores), selection.keep)] = True
    shares = np.split(kept, np.cumsum(list(map(len, scores)))[:-1])
    return [
        counts.select(np.flatnonzero(share))
        for (counts, _), share in zip(counted, shares, strict=True)
    ]


def _best(scores: NDArray[np.generic], keep: int) -> NDArray[np.intp]:
    return np.sort(np.argsort(scores, kind="stable")[::-1][:keep])


def pagerank(
    edges: csr_matrix, teleport: NDArray[np.float64], damping: float
) -> NDArray[np.float64]:
    """Weighted PageRank. A walker at a dead end teleports."""
    teleport = teleport / teleport.sum()
    leaving = np.ravel(edges.sum(axis=1))
    rank: NDArray[np.float64] = teleport
    for _ in range(_ROUNDS):
        walked = damping * (edges.T @ (rank / np.where(leaving > 0, leaving, 1)))
        rank = walked + (1 - walked.sum()) * teleport
    return rank


def _term_scores(
    selection: Selection, counts: TermCounts, weighting: Weighting, data: Dataset
) -> NDArray[np.float64]:
    if selection.method == "frequency" or not len(counts.keys):
        return np.ravel(counts.matrix.sum(axis=0, dtype=np.float64))
    if selection.method == "chi2":
        weighted = matrix(counts.words, [vocabulary_block(counts, weighting)])
        return np.asarray(np.nan_to_num(chi2(weighted, data.strata)[0]))
    seeds = data.abusive if selection.method == "seeded-pagerank" else None
    ranks = _term_ranks(counts.words, seeds, selection.damping)
    return np.array([ranks.get(name, 0) for name in counts.names()])


def _term_ranks(words: Words, seeds: NDArray[np.bool_] | None, damping: float) -> dict[str, float]:
    """Words are nodes and pairs are edges. A pair's rank is the share of walkers that cross it."""
    singles, pairs = (count_terms(words, Terms(ngrams=(length, length))) for length in (1, 2))
    word_names, pair_names = singles.names(), pairs.names()
    place = {name: index for index, name in enumerate(word_names)}
    ends = np.array([[place[word] for word in name.split(" ")] for name in pair_names], int)
    first, second = ends.reshape(-1, 2).T
    crossings = np.ravel(pairs.matrix.sum(axis=0, dtype=np.float64))
    edges = csr_matrix((crossings, (first, second)), (len(place), len(place)))
    seeded = np.zeros(len(place)) if seeds is None else np.ravel(singles.matrix[seeds].sum(axis=0))
    rank = pagerank(edges, seeded.astype(float) if seeded.any() else np.ones(len(place)), damping)
    flow = damping * rank[first] * crossings / np.ravel(edges.sum(axis=1))[first]
    return dict(zip([*word_names, *pair_names], [*rank, *flow], strict=True))
