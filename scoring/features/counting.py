"""Counts the terms of training posts, so that a vocabulary can be chosen from them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import scipy  # its parts load at first use, and most models need none
from numpy.typing import NDArray

from upstander.schemas.terms import Terms, Weighting
from upstander.scoring.features.terms import Occurrences, occurrences_of, spell_terms
from upstander.scoring.features.weighting import Found, Rows, weigh
from upstander.scoring.features.windows import windows_of
from upstander.text.cleaning import Words
from upstander.text.kernels.compiled import Indices, Keys
from upstander.text.kernels.keys import KeyTable, distinct_keys

FEWEST_POSTS = 2  # a term from a single post could identify someone
_POSTS_AT_ONCE = 4096
_NO_IDF = np.empty(0, np.float32)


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
            for _, part in parts_of(self.words)
        )
        return scipy.sparse.vstack([as_matrix(rows, width) for rows in parts])

    def select(self, columns: Sequence[int] | NDArray[Any]) -> TermCounts:
        return replace(self, keys=self.keys[columns], posts=self.posts[columns])

    def names(self, columns: Sequence[int] | NDArray[Any] | None = None) -> list[str]:
        """The terms spelled out, with a space between the words of a run."""
        return spell_terms(self.words, self.terms, *self.examples(columns))

    def examples(
        self, columns: Sequence[int] | NDArray[Any] | None = None
    ) -> tuple[Indices, Indices]:
        """For each term, a word that has it, and the term's rank among that word's terms."""
        keys = self.keys if columns is None else self.keys[columns]
        table = KeyTable(keys)
        places, ranks = np.zeros((2, len(keys)), np.int64)
        for start, part in parts_of(self.words):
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
    part_keys, part_posts, part_originals = [], [], []
    for start, part in parts_of(words):
        occurrences = occurrences_of(part, terms)
        keys = distinct_keys(occurrences.keys)
        rows = _counts(part, occurrences, KeyTable(keys))
        in_a_copy = (~original[start : start + len(part)]).repeat(np.diff(rows.first))
        posts = np.bincount(rows.columns, minlength=len(keys))
        part_keys.append(keys)
        part_posts.append(posts)
        part_originals.append(posts - np.bincount(rows.columns[in_a_copy], minlength=len(keys)))
    keys = distinct_keys(np.concatenate(part_keys))
    posts, originals = np.zeros((2, len(keys)), np.int64)
    for own, own_posts, own_originals in zip(part_keys, part_posts, part_originals, strict=True):
        places = keys.searchsorted(own)
        posts[places] += own_posts
        originals[places] += own_originals
    return TermCounts(words, terms, keys, posts).select(originals >= min_posts)


def parts_of(words: Words) -> Iterator[tuple[int, Words]]:
    """Runs of posts that are small enough to list every term of, each with its first post."""
    for start in range(0, max(len(words), 1), _POSTS_AT_ONCE):
        yield start, words.part(start, start + _POSTS_AT_ONCE)


def as_matrix(rows: Rows, width: int) -> scipy.sparse.csr_matrix:
    matrix = scipy.sparse.csr_matrix(
        (rows.values, rows.columns, rows.first), (len(rows.first) - 1, width)
    )
    return matrix.sorted_indices()


def _counts(words: Words, occurrences: Occurrences, table: KeyTable) -> Rows:
    found = Found(table.find(occurrences.keys), occurrences.owners, occurrences.first)
    return weigh(found, windows_of(words, None), Weighting(), _NO_IDF)


def _first_copies(words: Words) -> NDArray[np.bool_]:
    posts = (words.keys[start:end].tobytes() for start, end in pairwise(words.first.tolist()))
    firsts: dict[bytes, int] = {}
    return np.array([firsts.setdefault(post, row) == row for row, post in enumerate(posts)], bool)
