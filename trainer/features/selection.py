"""Choosing the terms that a model keeps: by frequency, chi-square or PageRank."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.feature_selection import chi2

from upstander.schemas.terms import Terms, Weighting
from upstander.scoring.features.blocks import matrix, vocabulary_block
from upstander.scoring.features.counting import TermCounts, count_terms
from upstander.text.cleaning import Words
from upstander.trainer.data.dataset import Dataset
from upstander.trainer.recipes.recipe import Selection

_ROUNDS = 200


def select(
    selection: Selection, counted: Sequence[tuple[TermCounts, Weighting]], data: Dataset
) -> list[TermCounts]:
    """Keep the best terms of all the vocabularies together."""
    scores = [_term_scores(selection, counts, weighting, data) for counts, weighting in counted]
    kept = np.zeros(sum(map(len, scores)), bool)
    kept[best(np.concatenate(scores), selection.keep)] = True
    shares = np.split(kept, np.cumsum([len(each) for each in scores])[:-1])
    return [
        counts.select(np.flatnonzero(share))
        for (counts, _), share in zip(counted, shares, strict=True)
    ]


def best(scores: NDArray[np.generic], keep: int) -> NDArray[np.intp]:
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
