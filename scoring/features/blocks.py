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
from upstander.scoring.features.terms import Occurrences, occurrences_of, spell_terms
from upstander.scoring.features.weighting import Found, Rows, Windows, weigh, windows_of
from upstander.text.kernels.arrays import Flags, Floats, Indices, Keys
from upstander.text.kernels.keys import MISSING, KeyTable, distinct_keys, word_keys
from upstander.text.words import Words

FEWEST_POSTS = 2  # a term from a single post could identify someone
_Columns: TypeAlias = Sequence[int] | NDArray[Any]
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

    def inputs(self, rows: Rows) -> scipy.sparse.csr_matrix:
        weighed = _as_matrix(rows, self.card.size)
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
    known = np.zeros(len(words.keys), np.bool_)
    known[leading.owners[leading.columns != MISSING]] = True
    rest = [block.find(words, known if block.card.fallback else None) for block in blocks[1:]]
    return [leading, *rest], known


def weigh_all(blocks: Sequence[Block], found: Sequence[Found], windows: Windows) -> list[Rows]:
    return [
        weigh(terms, windows, block.card.weighting, block.idf)
        for block, terms in zip(blocks, found, strict=True)
    ]


def matrix(
    words: Words, blocks: Sequence[Block], columns: NDArray[Any] | None = None
) -> scipy.sparse.csr_matrix:
    """A row for each whole post: the blocks side by side, and then the encoded columns."""
    parts = []
    for start, part in _batches(words):
        windows = windows_of(part, None)
        found, _ = find_all(part, blocks)
        rows = weigh_all(blocks, found, windows)
        extra = np.empty((len(part), 0)) if columns is None else columns[start : start + len(part)]
        parts.append(side_by_side(blocks, rows, extra))
    return scipy.sparse.vstack(parts, format="csr")


def side_by_side(
    blocks: Sequence[Block], rows: Sequence[Rows], columns: NDArray[Any]
) -> scipy.sparse.csr_matrix:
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
    def matrix(self) -> scipy.sparse.csr_matrix:
        """Posts by terms. It is large, and few ways of choosing terms need it."""
        table, width = KeyTable(self.keys), len(self.keys)
        parts = (
            _counts(part, occurrences_of(part, self.terms), table)
            for _, part in _batches(self.words)
        )
        return scipy.sparse.vstack([_as_matrix(rows, width) for rows in parts])

    def select(self, columns: _Columns) -> TermCounts:
        return replace(self, keys=self.keys[columns], posts=self.posts[columns])

    def names(self, columns: _Columns | None = None) -> list[str]:
        """The terms spelled out, with a space between the words of a run."""
        return spell_terms(self.words, self.terms, *self.examples(columns))

    def examples(self, columns: _Columns | None = None) -> tuple[Indices, Indices]:
        """For each term, a word that has it, and the term's rank among that word's terms."""
        keys = self.keys if columns is None else self.keys[columns]
        table = KeyTable(keys)
        places, ranks = np.zeros((2, len(keys)), np.int64)
        for start, part in _batches(self.words):
            occurrences = occurrences_of(part, self.terms)
            found = table.find(occurrences.keys)
            hits = np.flatnonzero(found >= 0)
            word = occurrences.owners[hits]
            places[found[hits]] = self.words.first[start] + word
            ranks[found[hits]] = hits - occurrences.first[word]
        return places, ranks


def count_terms(words: Words, terms: Terms, min_posts: int = FEWEST_POSTS) -> TermCounts:
    """Count the terms that at least `min_posts` posts hold. Copies of a post count as one."""
    if min_posts < FEWEST_POSTS:
        raise ValueError(f"A term must be in at least {FEWEST_POSTS} posts.")
    original = _first_copies(words)
    parts = []
    for start, part in _batches(words):
        occurrences = occurrences_of(part, terms)
        keys = distinct_keys(occurrences.keys)
        rows = _counts(part, occurrences, KeyTable(keys))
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


def _as_matrix(rows: Rows, width: int) -> scipy.sparse.csr_matrix:
    arrays = rows.values, rows.columns, rows.first
    return scipy.sparse.csr_matrix(arrays, (len(rows.first) - 1, width)).sorted_indices()


def _counts(words: Words, occurrences: Occurrences, table: KeyTable) -> Rows:
    found = Found(table.find(occurrences.keys), occurrences.owners, occurrences.first)
    return weigh(found, windows_of(words, None), Weighting(), _NO_FLOATS)


def _first_copies(words: Words) -> NDArray[np.bool_]:
    posts = (words.keys[start:end].tobytes() for start, end in pairwise(words.first.tolist()))
    firsts: dict[bytes, int] = {}
    return np.array([firsts.setdefault(post, row) == row for row, post in enumerate(posts)], bool)


def column_matrix(
    columns: Sequence[Column], features: Sequence[Features | None]
) -> NDArray[np.float32]:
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
