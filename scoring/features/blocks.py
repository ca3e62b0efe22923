"""The inputs of a model: blocks of terms side by side, and then a post's extra columns.

The trainer and the scorer read posts through the same blocks, whose vocabularies are chosen from
the terms that `count_terms` finds.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import scipy  # its parts load at first use, and most models need none
from numpy.typing import NDArray

from upstander.schemas.card import BlockCard, CategoryColumn, Column, NumberColumn, Terms, Weighting
from upstander.schemas.post import Features, FeatureValue
from upstander.scoring.features.terms import occurrences_of, spell_terms
from upstander.scoring.features.weighting import Found, Rows, Windows, weigh, windows_of
from upstander.text.kernels.arrays import Flags, Floats, Indices, Keys
from upstander.text.kernels.keys import MISSING, KeyTable, distinct_keys, word_keys
from upstander.text.words import Words

Sparse: TypeAlias = "scipy.sparse.csr_matrix"
FEWEST_POSTS = 2  # a term from a single post could identify someone
_POSTS_AT_ONCE = 4096
_NO_FLOATS = np.empty(0, np.float32)
TRUTH = {"yes": 1.0, "true": 1.0, "y": 1.0, "no": 0.0, "false": 0.0, "n": 0.0}
_LARGEST_INPUT = 1e15  # keeps float32 sums finite


@dataclass(frozen=True, eq=False)
class Block:
    """Arrays that its card does not call for are empty."""

    card: BlockCard
    keys: Keys = field(default_factory=lambda: np.empty(0, np.uint64))
    idf: Floats = field(default_factory=_NO_FLOATS.copy)
    vectors: Floats = field(default_factory=_NO_FLOATS.copy)

    @property
    def width(self) -> int:
        return self.card.width

    def find(self, words: Words, skipped: Flags | None = None) -> Found:
        keys, owners, first = occurrences_of(words, self.card.terms, skipped)
        if self.card.hashed:
            return Found((keys % np.uint64(self.card.size)).view(np.int64), owners, first)
        return Found(self._table.find(keys), owners, first)

    def inputs(self, rows: Rows) -> Sparse:
        arrays, shape = rows[:3], (len(rows.first) - 1, self.card.size)
        weighed = scipy.sparse.csr_matrix(arrays, shape).sorted_indices()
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
    mean = Weighting(norm="l1")
    card = BlockCard(terms=Terms(), weighting=mean, size=size, dimensions=dimensions)
    return Block(card, word_keys(vocabulary), vectors=np.array(vectors, np.float32))


def find_all(words: Words, blocks: Sequence[Block]) -> tuple[list[Found], Flags]:
    """What each block finds, and which words the first block knows."""
    if not blocks:
        return [], np.ones(len(words.keys), np.bool_)
    leading = blocks[0].find(words)
    known = np.zeros(len(words.keys), np.bool_)
    known[leading.owners[leading.terms != MISSING]] = True
    rest = [block.find(words, known if block.card.fallback else None) for block in blocks[1:]]
    return [leading, *rest], known


def weigh_all(blocks: Sequence[Block], found: Sequence[Found], windows: Windows) -> list[Rows]:
    return [
        weigh(terms, windows, block.card.weighting, block.idf)
        for block, terms in zip(blocks, found, strict=True)
    ]


def matrix(words: Words, blocks: Sequence[Block], columns: NDArray[Any] | None = None) -> Sparse:
    """A row for each whole post: the blocks side by side, and then the encoded columns."""
    parts = []
    for start, part in _batches(words):
        windows = windows_of(part, None)
        found, _ = find_all(part, blocks)
        rows = weigh_all(blocks, found, windows)
        extra = np.empty((len(part), 0)) if columns is None else columns[start : start + len(part)]
        parts.append(side_by_side(blocks, rows, extra))
    return scipy.sparse.vstack(parts, format="csr")


def side_by_side(blocks: Sequence[Block], rows: Sequence[Rows], columns: NDArray[Any]) -> Sparse:
    inputs = list(map(Block.inputs, blocks, rows))
    return scipy.sparse.hstack([*inputs, scipy.sparse.csr_matrix(columns)], "csr", np.float32)


def _idf(weighting: Weighting, posts: Indices, total: int) -> Floats:
    if weighting.idf == "smooth":
        return (1 + np.log((1 + total) / (1 + posts))).astype(np.float32)
    if weighting.idf == "plain":
        return np.log(total / np.maximum(posts, 1)).astype(np.float32)
    return _NO_FLOATS


@dataclass(frozen=True)
class TermCounts:
    words: Words
    terms: Terms
    keys: Keys
    posts: Indices  # how many posts hold each term

    @cached_property
    def matrix(self) -> Sparse:
        """Posts by terms. It is large, and few ways of choosing terms need it."""
        return matrix(self.words, [vocabulary_block(self, Weighting())])

    def select(self, columns: Sequence[int] | NDArray[Any]) -> TermCounts:
        return replace(self, keys=self.keys[columns], posts=self.posts[columns])

    def names(self) -> list[str]:
        """The terms spelled out, with a space between the words of a run."""
        return spell_terms(self.words, self.terms, *self.examples())

    def examples(self) -> tuple[Indices, Indices]:
        """For each term, a word that has it, and the term's rank among that word's terms."""
        block = vocabulary_block(self, Weighting())
        places, ranks = np.zeros((2, len(self.keys)), np.int64)
        for start, part in _batches(self.words):
            columns, owners, first = block.find(part)
            hits = np.flatnonzero(columns != MISSING)
            places[columns[hits]] = self.words.first[start] + owners[hits]
            ranks[columns[hits]] = hits - first[owners[hits]]
        return places, ranks


def count_terms(words: Words, terms: Terms, min_posts: int = FEWEST_POSTS) -> TermCounts:
    """Count the terms that at least `min_posts` posts hold. Copies of a post count as one."""
    if min_posts < FEWEST_POSTS:
        raise ValueError(f"A term must be in at least {FEWEST_POSTS} posts.")
    original = _first_copies(words)
    parts = []
    for start, part in _batches(words):
        found = occurrences_of(part, terms)
        keys = distinct_keys(found.terms)
        found = found._replace(terms=KeyTable(keys).find(found.terms))
        rows = weigh(found, windows_of(part, None), Weighting(), _NO_FLOATS)
        in_a_copy = (~original[start : start + len(part)]).repeat(np.diff(rows.first))
        posts = np.bincount(rows.columns, minlength=len(keys))
        parts.append((keys, posts, np.bincount(rows.columns[in_a_copy], minlength=len(keys))))
    keys = distinct_keys(np.concatenate([part_keys for part_keys, _, _ in parts]))
    posts, copies = np.zeros((2, len(keys)), np.int64)
    for part_keys, part_posts, part_copies in parts:
        places = keys.searchsorted(part_keys)
        posts[places] += part_posts
        copies[places] += part_copies
    return TermCounts(words, terms, keys, posts).select(posts - copies >= min_posts)


def _batches(words: Words) -> Iterator[tuple[int, Words]]:
    """Runs of posts that are small enough to list every term of, each with its first post."""
    for start in range(0, max(len(words), 1), _POSTS_AT_ONCE):
        yield start, words.part(start, start + _POSTS_AT_ONCE)


def _first_copies(words: Words) -> NDArray[np.bool_]:
    posts = (words.keys[start:end].tobytes() for start, end in pairwise(words.first.tolist()))
    firsts: dict[bytes, int] = {}
    return np.array([firsts.setdefault(post, row) == row for row, post in enumerate(posts)], bool)


def column_matrix(columns: Sequence[Column], features: Sequence[Features | None]) -> Floats:
    """One row for each post, and a column for each of the columns' `inputs`. It never raises."""
    if not columns:
        return np.empty((len(features), 0), np.float32)
    parts = []
    for column in columns:
        values = [row.get(column.name) if row else None for row in features]
        if isinstance(column, NumberColumn):
            parts.append(_scaled(column, values)[:, None])
        else:
            parts.append(_one_hot(column, values))
    return np.hstack(parts, dtype=np.float32)


def as_numbers(values: Sequence[FeatureValue], *, log: bool = False) -> NDArray[np.float64]:
    """The values as floats, with NaN for those that are missing or no number."""
    numbers = np.array([_as_number(value) for value in values], dtype=np.float64)
    return np.sign(numbers) * np.log1p(np.abs(numbers)) if log else numbers


def as_category(value: FeatureValue) -> str | None:
    """One spelling for a value, whether it came from a file's cell or from JSON."""
    if value is None:
        return None
    number = _as_number(value)
    return str(value).strip().casefold() if math.isnan(number) else f"{number:.15g}"


def _as_number(value: FeatureValue) -> float:
    if value is None:
        return math.nan
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return TRUTH.get(str(value).strip().casefold(), math.nan)
    return number if math.isfinite(number) else math.nan


def _scaled(column: NumberColumn, values: Sequence[FeatureValue]) -> NDArray[np.float64]:
    numbers = np.nan_to_num(as_numbers(values, log=column.log), nan=column.fill)
    with np.errstate(over="ignore"):
        return np.clip((numbers - column.centre) / column.scale, -_LARGEST_INPUT, _LARGEST_INPUT)


def _one_hot(column: CategoryColumn, values: Sequence[FeatureValue]) -> NDArray[np.float64]:
    places: dict[str | None, int] = {value: place for place, value in enumerate(column.values)}
    found = np.array([places.get(as_category(value), -1) for value in values], dtype=np.intp)
    return np.equal.outer(found, np.arange(len(column.values))).astype(np.float64)
