"""The forward pass. It uses no BLAS, so a post's scores are the same bits in any batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoring.blocks import Block, side_by_side
from scoring.bundle import Bundle
from scoring.compiled import Floats, Indices, compiled
from scoring.layout import POINTERS, layer_arrays
from scoring.trees import Forest
from scoring.weighing import Rows


@dataclass(frozen=True)
class Pass:
    """One row for each window."""

    logits: NDArray[np.float64]
    hidden: Sequence[Floats] = ()


class DenseHead:
    """A linear model or an MLP."""

    def __init__(self, bundle: Bundle, blocks: Sequence[Block]) -> None:
        (weights, self._bias), *self._layers = [
            [_floats(bundle.arrays[name]) for name in layer_arrays(layer)]
            for layer in range(len(bundle.card.head.hidden) + 1)
        ]
        self.term_weights, self._column_weights = _by_block(weights, blocks)
        self._backwards = [_floats(weights.T) for weights, _ in self._layers]
        self._class_axes = np.eye(bundle.card.outputs, dtype=np.float32)
        if bundle.card.head.output == "softmax":
            self._class_axes[:, -1] -= 1  # a class gains by what "harmless" loses

    def forward(self, rows: Sequence[Rows], columns: Floats) -> Pass:
        values = np.tile(self._bias, (len(columns), 1))
        for own, weights in zip(rows, self.term_weights, strict=True):
            _add_sparse(values, own, weights)
        _add_dense(values, columns, self._column_weights)
        hidden = []
        for weights, bias in self._layers:
            hidden.append(np.maximum(values, 0, out=values))
            values = np.tile(bias, (len(columns), 1))
            _add_dense(values, hidden[-1], weights)
        return Pass(values.astype(np.float64), hidden)

    def slopes(self, done: Pass, windows: Indices, classes: Indices) -> Floats:
        """How each class's logit, in its window, moves with the first layer's sums."""
        slopes = self._class_axes[classes]
        for weights, hidden in zip(self._backwards[::-1], done.hidden[::-1], strict=True):
            earlier = np.zeros((len(slopes), weights.shape[1]), np.float32)
            _add_dense(earlier, slopes, weights)
            slopes = earlier * (hidden[windows] > 0)
        return slopes


class TreeHead:
    """Trees have no slopes, so their evidence follows linear pointers that the trainer fitted."""

    def __init__(self, bundle: Bundle, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._forest = Forest(bundle.arrays, bundle.card.inputs, bundle.card.outputs)
        self._class_axes = np.eye(len(bundle.card.classes), dtype=np.float32)
        self.term_weights, _ = _by_block(_floats(bundle.arrays[POINTERS]), blocks)

    def forward(self, rows: Sequence[Rows], columns: Floats) -> Pass:
        return Pass(self._forest.predict(side_by_side(self._blocks, rows, columns)))

    def slopes(self, done: Pass, windows: Indices, classes: Indices) -> Floats:
        return self._class_axes[classes]


def _by_block(weights: Floats, blocks: Sequence[Block]) -> tuple[list[Floats], Floats]:
    """A row of weights for each term of each block, and the columns' rows."""
    *parts, columns = np.split(weights, np.cumsum([block.width for block in blocks], dtype=int))
    for index, block in enumerate(blocks):
        if block.card.dimensions:  # a mean of vectors is linear, so it folds into the layer
            folded = np.zeros((block.card.size, weights.shape[1]), np.float32)
            _add_dense(folded, block.vectors, parts[index])
            parts[index] = folded
    return parts, columns


def _floats(array: NDArray[Any]) -> Floats:
    return np.require(array, np.float32, ["C", "W", "A"])


@compiled
def _add_sparse(sums: Floats, rows: Rows, weights: Floats) -> None:
    for window in range(len(sums)):
        for entry in range(rows.first[window], rows.first[window + 1]):
            value, column = rows.values[entry], rows.columns[entry]
            for unit in range(sums.shape[1]):
                sums[window, unit] += value * weights[column, unit]


@compiled
def _add_dense(sums: Floats, inputs: Floats, weights: Floats) -> None:
    for window in range(len(sums)):
        for column in range(inputs.shape[1]):
            value = inputs[window, column]
            if value:
                for unit in range(sums.shape[1]):
                    sums[window, unit] += value * weights[column, unit]
