"""Labelled rows in memory, and the ways to split them. Duplicates are never on both sides."""

import hashlib
import json
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from upstander.measuring.thresholds import MIN_SAMPLE_POSTS
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import FeatureValue, Post
from upstander.trainer.reader import PostBatch

RowIndices: TypeAlias = NDArray[np.intp]

_NOT_WORDS = re.compile(r"https?://\S+|@\w+|[\W_]+")
Split: TypeAlias = tuple[RowIndices, RowIndices]  # the rows to fit on, and the rows held out

_ENOUGH_VALIDATION_ROWS = 5000
_ENOUGH_ROWS_TO_CHOOSE_BY = 100_000


@dataclass(frozen=True)
class Dataset:
    """Labelled rows, as columns with an entry for each. Duplicates have equal `duplicate_ids`."""

    classes: tuple[str, ...]
    posts: list[Post]
    truth: NDArray[np.bool_]  # rows x classes
    weights: NDArray[np.float64]
    groups: NDArray[np.object_]
    duplicate_ids: NDArray[np.intp]

    @classmethod
    def of(cls, batch: PostBatch, classes: Sequence[str], *, by_text: bool = True) -> Self:
        """The batch's rows, with duplicates found `by_text`, or else by their features."""
        find_duplicates = _duplicate_texts if by_text else _duplicate_answers
        return cls(
            classes=tuple(classes),
            posts=batch.posts,
            truth=truth_matrix(batch.labels, classes),
            weights=np.array(batch.weights),
            groups=np.fromiter(batch.groups, dtype=object),
            duplicate_ids=find_duplicates(batch.posts),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join parts that have the same classes."""
        names = vars(parts[0]).keys() - {"classes", "posts"}
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(parts[0].classes, [post for part in parts for post in part.posts], **arrays)

    def __len__(self) -> int:
        return len(self.posts)

    def take(self, rows: RowIndices | NDArray[np.bool_]) -> Self:
        names = vars(self).keys() - {"classes", "posts"}
        posts = [self.posts[row] for row in np.arange(len(self))[rows].tolist()]
        return replace(self, posts=posts, **{name: getattr(self, name)[rows] for name in names})

    def with_classes(self, kept: NDArray[np.bool_]) -> Self:
        """Keep only these classes. Rows in none of them are dropped, not made harmless."""
        fewer = replace(
            self, classes=tuple(compress(self.classes, kept)), truth=self.truth[:, kept]
        )
        return fewer.take(fewer.abusive == self.abusive)

    def as_batch(self) -> PostBatch:
        labels = [tuple(compress(self.classes, row)) for row in self.truth.tolist()]
        return PostBatch(self.posts, labels, self.weights.tolist(), list(self.groups))

    @property
    def texts(self) -> list[str]:
        return [post.text for post in self.posts]

    def values(self, feature: str) -> list[FeatureValue]:
        return [(post.features or {}).get(feature) for post in self.posts]

    @property
    def abusive(self) -> NDArray[np.bool_]:
        """Whether each row is in any class, which may be a call for help."""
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
    def distinct_rows(self) -> RowIndices:
        """The first of each set of duplicates that also have the same labels."""
        copies = numbered(zip(self.duplicate_ids, map(bytes, self.truth), strict=True))
        return np.unique(copies, return_index=True)[1]

    @property
    def uneven_weights(self) -> NDArray[np.float64] | None:
        return self.weights if np.ptp(self.weights) else None

    @property
    def strata(self) -> NDArray[np.intp]:
        """Each row's rarest class, by its place in `classes`. Harmless rows come after the last."""
        rarity = self.truth / np.maximum(self.truth.sum(axis=0), 1)
        return np.where(self.abusive, rarity.argmax(axis=1), len(self.classes))

    def digest(self) -> str:
        """A hash of the rows, which is the same however the file was saved."""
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


def hold_out(data: Dataset, share: float, seed: int) -> Split:
    """Hold out about this share of each class, up to a half, so every class keeps a row to fit."""
    return _split(data, _positions(data.duplicate_ids, data.strata, seed) < share)


def stratified_folds(data: Dataset, folds: int, seed: int) -> Iterator[Split]:
    return _folds(data, _positions(data.duplicate_ids, data.strata, seed), folds)


def validation_splits(data: Dataset, share: float, seed: int) -> list[Split]:
    """As many folds as give enough rows to choose settings by. A huge file gives a sample."""
    rows = np.arange(len(data))
    if len(data) > 2 * _ENOUGH_ROWS_TO_CHOOSE_BY:
        _, sample = hold_out(data, _ENOUGH_ROWS_TO_CHOOSE_BY / len(data), seed)
        rows = sample if data.truth[sample].sum(axis=0).min() >= MIN_SAMPLE_POSTS else rows
    folds = round(1 / share)
    splits = [
        (rows[rest], rows[held])
        for rest, held in stratified_folds(data.take(rows), folds, seed)
        if len(held) and data.take(rows[rest]).absent_class is None
    ]
    if not splits:
        raise UpstanderError("There are too few distinct rows to validate a model on; add rows.")
    return splits[: int(np.ceil(_ENOUGH_VALIDATION_ROWS * folds / len(rows)))]


def grouped_folds(data: Dataset, folds: int, seed: int) -> Iterator[Split]:
    """No group is on both sides. Rows without a group stand alone."""
    units = numbered(group or row for row, group in enumerate(data.groups))
    if units.max() + 1 < folds:
        raise UpstanderError(
            f"The group column has {units.max() + 1} groups, too few for {folds} folds; "
            "lower --folds, or group by another column."
        )
    order = np.random.default_rng(seed).permutation(units.max() + 1)
    return _folds(data, (order[units] + 0.5) / len(order), folds)


def folds_in_time(data: Dataset, folds: int) -> Iterator[Split]:
    """Each fold is judged on the stretch of time that follows all of its training rows."""
    times = np.array([p.created_at.timestamp() if p.created_at else np.nan for p in data.posts])
    if missing := int(np.isnan(times).sum()):
        raise UpstanderError(
            f"{missing:,} of the rows have no time; fill them in, or name the column with "
            "--time-column."
        )
    edges = np.quantile(times, np.linspace(0, 1, folds + 2)[1:-1])
    stretch = np.searchsorted(edges, times)
    return (_split(data, stretch == fold, stretch < fold) for fold in range(1, folds + 1))


def _positions(units: NDArray[np.intp], strata: NDArray[np.intp], seed: int) -> NDArray[np.float64]:
    """Random positions from 0 to 1, spread so that any interval is a stratified sample."""
    _, first_rows, unit_of, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    positions = np.empty(len(sizes))
    for stratum in np.unique(strata):
        members = shuffled[strata[first_rows[shuffled]] == stratum]
        positions[members] = (np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum()
    return positions[unit_of]


def _folds(data: Dataset, positions: NDArray[np.float64], folds: int) -> Iterator[Split]:
    return (_split(data, (positions * folds).astype(int) == fold) for fold in range(folds))


def _split(
    data: Dataset, held: NDArray[np.bool_], usable: NDArray[np.bool_] | bool = True
) -> Split:
    unseen = ~np.isin(data.duplicate_ids, data.duplicate_ids[held])
    return np.flatnonzero(usable & unseen), np.flatnonzero(held)


def _duplicate_texts(posts: Sequence[Post]) -> NDArray[np.intp]:
    """Posts that differ only in case, punctuation, links or mentions are duplicates."""
    texts = enumerate(post.text.casefold() for post in posts)
    return numbered(_NOT_WORDS.sub("", text) or text or row for row, text in texts)


def _duplicate_answers(posts: Sequence[Post]) -> NDArray[np.intp]:
    """Equal answers are duplicates, unless they are common, as on a short questionnaire."""
    ids = numbered(tuple((post.features or {}).values()) for post in posts)
    return ids if ids.max(initial=0) > len(ids) * 0.75 else np.arange(len(ids))
