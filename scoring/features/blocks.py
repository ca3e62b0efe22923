"""Blocks of features. The trainer and the scorer read words through the same ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # its parts load at first use, and most models need none
from numpy.typing import NDArray

from upstander.schemas.terms import BlockCard, Terms, Weighting
from upstander.scoring.features.counting import TermCounts, as_matrix, parts_of
from upstander.scoring.features.terms import occurrences_of
from upstander.scoring.features.weighting import Found, Rows, weigh
from upstander.scoring.features.windows import Windows, windows_of
from upstander.text.cleaning import Words
from upstander.text.kernels.compiled import Flags, Floats, Indices, Keys, compiled
from upstander.text.kernels.keys import MISSING, KeyTable, word_keys


@dataclass(frozen=True, eq=False)
class Block:
    """Arrays that its card does not call for are empty."""

    card: BlockCard
    keys: Keys = field(default_factory=lambda: np.empty(0, np.uint64))
    idf: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    vectors: Floats = field(default_factory=lambda: np.empty(0, np.float32))

    @property
    def width(self) -> int:
        return self.card.width

    def find(self, words: Words, skipped: Flags | None = None) -> Found:
        keys, owners, first = occurrences_of(words, self.card.terms, skipped)
        if self.card.hashed:
            return Found((keys % np.uint64(self.card.size)).view(np.int64), owners, first)
        return Found(self._table.find(keys), owners, first)

    def weigh(self, found: Found, windows: Windows) -> Rows:
        return weigh(found, windows, self.card.weighting, self.idf)

    def inputs(self, rows: Rows) -> scipy.sparse.csr_matrix:
        weighed = as_matrix(rows, self.card.size)
        return scipy.sparse.csr_matrix(weighed @ self.vectors) if self.card.dimensions else weighed

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.keys)


def vocabulary_block(counts: TermCounts, weighting: Weighting) -> Block:
    card = BlockCard(terms=counts.terms, weighting=weighting, size=len(counts.keys))
    return Block(card, counts.keys, _idf(weighting, counts.posts, len(counts.words)))


def hashing_block(words: Words, terms: Terms, weighting: Weighting, buckets: int) -> Block:
    counter = Block(BlockCard(terms=terms, weighting=Weighting(), size=buckets, hashed=True))
    posts = np.bincount(matrix(words, [counter]).indices, minlength=buckets)
    card = counter.card.model_copy(update={"weighting": weighting})
    return replace(counter, card=card, idf=_idf(weighting, posts, len(words)))


def vector_block(vocabulary: Sequence[str], vectors: NDArray[Any]) -> Block:
    """The mean of the vectors of a post's known words."""
    size, dimensions = vectors.shape
    card = BlockCard(
        terms=Terms(), weighting=Weighting(norm="l1"), size=size, dimensions=dimensions
    )
    return Block(card, word_keys(vocabulary), vectors=np.array(vectors, np.float32))


def find_all(words: Words, blocks: Sequence[Block]) -> tuple[list[Found], Flags]:
    """What each block finds, and which words the first block knows."""
    if not blocks:
        return [], np.ones(len(words.keys), np.bool_)
    leading = blocks[0].find(words)
    known = _known(leading)
    rest = [block.find(words, known if block.card.fallback else None) for block in blocks[1:]]
    return [leading, *rest], known


def matrix(
    words: Words, blocks: Sequence[Block], columns: NDArray[Any] | None = None
) -> scipy.sparse.csr_matrix:
    """A row for each whole post: the blocks side by side, and then the encoded columns."""
    parts = []
    for start, part in parts_of(words):
        windows = windows_of(part, None)
        found, _ = find_all(part, blocks)
        rows = [block.weigh(own, windows) for block, own in zip(blocks, found, strict=True)]
        own = np.empty((len(part), 0)) if columns is None else columns[start : start + len(part)]
        parts.append(side_by_side(blocks, rows, own))
    return scipy.sparse.vstack(parts, format="csr")


def side_by_side(
    blocks: Sequence[Block], rows: Sequence[Rows], columns: NDArray[Any]
) -> scipy.sparse.csr_matrix:
    inputs = [block.inputs(own) for block, own in zip(blocks, rows, strict=True)]
    return scipy.sparse.hstack(
        [*inputs, scipy.sparse.csr_matrix(columns)], format="csr", dtype=np.float32
    )


def _idf(weighting: Weighting, posts: Indices, total: int) -> Floats:
    if weighting.idf == "smooth":
        return (1 + np.log((1 + total) / (1 + posts))).astype(np.float32)
    if weighting.idf == "plain":
        return np.log(total / np.maximum(posts, 1)).astype(np.float32)
    return np.empty(0, np.float32)


@compiled
def _known(found: Found) -> Flags:
    known = np.empty(len(found.first) - 1, np.bool_)
    for word in range(len(known)):
        known[word] = False
    for at in range(len(found.columns)):
        known[found.owners[at]] |= found.columns[at] != MISSING
    return known
