"""What every kind of model offers. A model scores posts, and knows nothing of thresholds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.post import Features

Indices: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Scores:
    """One row for each post.

    `explain(posts, classes)` finds the evidence for those pairs. It gives rows of the pair's
    index, a start and an end in the post's text, sorted in that order.
    """

    by_class: NDArray[np.float64]  # posts x classes
    overall: NDArray[np.float64]
    unreadable: NDArray[np.bool_]
    words: Indices
    unknown_words: Indices
    explain: Callable[[Indices, Indices], Indices]
    second_stage: NDArray[np.bool_]
    languages: NDArray[np.str_]  # "" from a model that has no need to identify them


class Model(Protocol):
    def score(self, texts: Sequence[str], features: Sequence[Features | None]) -> Scores:
        """Any text gets scores from 0 to 1, which are the same in any batch."""

    def first_stage(self) -> "Model":
        """The model without its slow stage. Scores are final where `second_stage` is not set."""
