"""Tree ensembles as plain arrays, whichever library grew them.

A node is a row of `trees.nodes`: its input, then the node to go to if that input is at most the
node's threshold, if it is above, and if it is zero. A leaf has the input -1, and then its row of
`trees.leaves`. The leaves that a post reaches are summed.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import scipy  # its parts load at first use, and most models need none
from numpy.typing import NDArray

from upstander.schemas.errors import UpstanderError
from upstander.text.kernels.arrays import Floats, Indices
from upstander.text.kernels.loops import compiled

LEAF = -1
_SUREST = 1e-7  # a pure leaf's probability of 0 or 1 has no finite logit


class Sum(IntEnum):
    """What the sum of the leaves is."""

    LOGITS = 0
    CHANCE_OF_EACH = 1  # for a sigmoid link
    SHARES = 2  # for a softmax link


class _Trees(NamedTuple):
    roots: NDArray[np.int32]
    nodes: NDArray[np.int32]
    thresholds: NDArray[np.float64]
    leaves: Floats


class Forest:
    """Gives logits for a sparse matrix. Arrays that could loop or overrun are refused."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], inputs: int, outputs: int) -> None:
        try:
            self._trees = _Trees(
                np.array(arrays["trees.roots"], np.int32),
                np.array(arrays["trees.nodes"], np.int32, order="C"),
                np.array(arrays["trees.thresholds"], np.float64),
                np.array(arrays["trees.leaves"], np.float32, order="C"),
            )
            self._sum = Sum(arrays["trees.sum"].item())
            sound = _is_sound(self._trees, inputs, outputs)
        except (KeyError, ValueError):
            sound = False
        if not sound:
            raise UpstanderError("The model's trees are damaged; train or copy it again.")
        self._inputs = inputs

    def predict(self, matrix: scipy.sparse.csr_matrix) -> NDArray[np.float64]:
        if matrix.shape[1] != self._inputs:
            raise ValueError(f"The trees take {self._inputs} inputs, not {matrix.shape[1]}.")
        starts, places = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        sums = _walk(self._trees, self._inputs, starts, places, matrix.data.astype(np.float32))
        if self._sum is Sum.LOGITS:
            return sums
        chances = np.clip(sums, _SUREST, 1 - _SUREST)
        return np.log(chances) if self._sum is Sum.SHARES else scipy.special.logit(chances)


def _is_sound(trees: _Trees, inputs: int, outputs: int) -> bool:
    roots, nodes, thresholds, leaves = trees
    count = thresholds.size
    shapes = roots.ndim, thresholds.ndim, nodes.shape, leaves.shape[1:]
    if shapes != (1, 1, (count, 4), (outputs,)):
        return False
    is_leaf = nodes[:, 0] == LEAF
    return (
        _within(roots, 0, count)
        and _within(nodes[~is_leaf, 0], 0, inputs)
        and _within(nodes[~is_leaf, 1:], np.flatnonzero(~is_leaf)[:, None] + 1, count)
        and _within(nodes[is_leaf, 1], 0, len(leaves))
        and bool(np.isfinite(leaves).all())
    )


def _within(values: NDArray[Any], start: int | NDArray[Any], stop: int) -> bool:
    return bool(((values >= start) & (values < stop)).all())


@compiled
def _walk(
    trees: _Trees, inputs: int, starts: Indices, places: Indices, values: Floats
) -> NDArray[np.float64]:
    roots, nodes, thresholds, leaves = trees
    sums = np.zeros((len(starts) - 1, leaves.shape[1]))
    row = np.zeros(inputs, np.float32)
    for post in range(len(sums)):
        for entry in range(starts[post], starts[post + 1]):
            row[places[entry]] += values[entry]
        for node in roots:
            while nodes[node, 0] != LEAF:
                value = row[nodes[node, 0]]
                node = nodes[node, 3 if value == 0 else 1 if value <= thresholds[node] else 2]
            for output in range(leaves.shape[1]):
                sums[post, output] += leaves[nodes[node, 1], output]
        for entry in range(starts[post], starts[post + 1]):
            row[places[entry]] = 0
    return sums
