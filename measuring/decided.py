"""What the statistics read from the decision step. They never decide again from the scores."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.classes import is_abuse


class DecidedBatch(Protocol):
    """One model's scores for a batch of posts, and what was decided from them."""

    @property
    def classes(self) -> Sequence[str]: ...

    @property
    def post_thresholds(self) -> NDArray[np.float64]:
        """Posts by classes: those of each post's community, with infinity where a class is off."""

    @property
    def scores(self) -> NDArray[np.floating]:
        """Posts by classes."""

    @property
    def over(self) -> NDArray[np.bool_]:
        """Posts by classes: whether that class flags that post."""

    @property
    def flagged(self) -> NDArray[np.bool_]:
        """Whether any class, or a blocked term, flags each post."""

    def predictions(self, rows: Iterable[int]) -> Iterator[dict[str, Any]]:
        """These posts' `classes`, `scores` and `thresholds`, as their flags would give them."""


def any_abuse(marks: NDArray[np.bool_], classes: Sequence[str]) -> NDArray[np.bool_]:
    """From flags or labels, as posts by classes: whether each post has one that is abuse."""
    return np.asarray(marks[:, list(map(is_abuse, classes))].any(axis=1))
