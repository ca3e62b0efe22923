"""Labelled rows, in memory, for training."""

import hashlib
import json
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.post import Features, Post
from upstander.trainer.reading import PostBatch

RowIndices: TypeAlias = NDArray[np.intp]

_NOT_WORDS = re.compile(r"https?://\S+|@\w+|[\W_]+")


@dataclass(frozen=True)
class Dataset:
    """Each array has one entry for each row. Duplicate rows have equal `duplicate_ids`."""

    classes: tuple[str, ...]
    posts: NDArray[np.object_]
    truth: NDArray[np.bool_]  # rows x classes
    weights: NDArray[np.float64]
    groups: NDArray[np.object_]
    duplicate_ids: NDArray[np.intp]

    @classmethod
    def of(
        cls, batches: Iterable[PostBatch], classes: Sequence[str], *, by_text: bool = True
    ) -> Self:
        """Duplicates are found `by_text`, or else by their columns."""
        whole = PostBatch()
        for batch in batches:
            whole.extend(batch)
        return cls(
            classes=tuple(classes),
            posts=_objects(whole.posts),
            truth=truth_matrix(whole.labels, classes),
            weights=np.array(whole.weights),
            groups=_objects(whole.groups),
            duplicate_ids=_duplicate_texts(whole.posts)
            if by_text
            else _duplicate_answers(whole.posts),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Of parts that have the same classes."""
        names = vars(parts[0]).keys() - {"classes"}
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(classes=parts[0].classes, **arrays)

    def __len__(self) -> int:
        return len(self.posts)

    def take(self, rows: RowIndices | NDArray[np.bool_]) -> Self:
        arrays = {name: value for name, value in vars(self).items() if name != "classes"}
        return replace(self, **{name: array[rows] for name, array in arrays.items()})

    def with_classes(self, kept: NDArray[np.bool_]) -> Self:
        """Keep only these classes. Rows in none of them are dropped, not made harmless."""
        fewer = replace(
            self, classes=tuple(compress(self.classes, kept)), truth=self.truth[:, kept]
        )
        return fewer.take(fewer.abusive == self.abusive)

    def as_batch(self) -> PostBatch:
        labels = [tuple(compress(self.classes, row)) for row in self.truth.tolist()]
        return PostBatch(list(self.posts), labels, self.weights.tolist(), list(self.groups))

    @property
    def texts(self) -> list[str]:
        return [post.text for post in self.posts]

    @property
    def features(self) -> list[Features]:
        return [post.features or {} for post in self.posts]

    @property
    def abusive(self) -> NDArray[np.bool_]:
        return np.asarray(self.truth.any(axis=1))

    @property
    def exclusive(self) -> bool:
        """Whether no row is in more than one class."""
        return bool((self.truth.sum(axis=1) <= 1).all())

    @property
    def absent_class(self) -> str | None:
        """A class, or "harmless", that has no row."""
        present = [*self.truth.sum(axis=0), not self.abusive.all()]
        names = (*self.classes, "harmless")
        return next((name for name, found in zip(names, present, strict=True) if not found), None)

    @property
    def uneven_weights(self) -> NDArray[np.float64] | None:
        return self.weights if np.ptp(self.weights) else None

    @property
    def strata(self) -> NDArray[np.intp]:
        """Each row's rarest class, by its place in `classes`. Harmless rows come after the last."""
        rarity = self.truth / np.maximum(self.truth.sum(axis=0), 1)
        return np.where(self.abusive, rarity.argmax(axis=1), len(self.classes))

    def digest(self) -> str:
        """The same for the same rows, however the file was saved."""
        digest = hashlib.sha256(json.dumps(self.classes).encode())
        for post in self.posts:
            digest.update(json.dumps([post.text.split(), post.features], sort_keys=True).encode())
        digest.update(self.truth.tobytes() + self.weights.tobytes())
        return digest.hexdigest()


def truth_matrix(labels: Sequence[tuple[str, ...]], classes: Sequence[str]) -> NDArray[np.bool_]:
    cells = [[name in label for name in classes] for label in dict.fromkeys(labels)]
    return np.array(cells, dtype=bool).reshape(len(cells), len(classes))[numbered(labels)]


def numbered(keys: Iterable[Hashable]) -> NDArray[np.intp]:
    """Equal keys get equal numbers, counting from 0."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)


def _duplicate_texts(posts: Sequence[Post]) -> NDArray[np.intp]:
    """Posts that differ only in case, punctuation, links or mentions are duplicates."""
    texts = enumerate(post.text.casefold() for post in posts)
    return numbered(_NOT_WORDS.sub("", text) or text or row for row, text in texts)


def _duplicate_answers(posts: Sequence[Post]) -> NDArray[np.intp]:
    """Equal answers are duplicates, unless they are common, as on a short questionnaire."""
    duplicate_ids = numbered(tuple((post.features or {}).values()) for post in posts)
    return (
        duplicate_ids
        if duplicate_ids.max(initial=0) > len(duplicate_ids) * 0.75
        else np.arange(len(duplicate_ids))
    )


def _objects(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, dtype=object, count=len(values))
