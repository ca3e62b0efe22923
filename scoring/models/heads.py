"""The forward pass. It uses no BLAS, so a post's scores are the same bits in any batch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.card import ModelCard
from upstander.schemas.classes import class_key
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.layout import EVIDENCE_WEIGHTS, layer_arrays
from upstander.scoring.bundles.trees import Forest
from upstander.scoring.features.blocks import Block, side_by_side
from upstander.scoring.features.weighting import Rows
from upstander.text.kernels.compiled import Floats, Indices, compiled
from upstander.text.kernels.lanes import LANES
from upstander.text.kernels.simd import AHEAD, add_scaled, padded, prefetch

_LARGEST_EXPONENT = math.log(np.finfo(np.float64).max)


@dataclass(frozen=True)
class Activations:
    """One row for each window."""

    logits: NDArray[np.float64]
    hidden: Sequence[Floats] = ()


class DenseHead:
    """A linear model or an MLP."""

    def __init__(self, bundle: Bundle, blocks: Sequence[Block]) -> None:
        first, self._bias = (padded(bundle.arrays[name]) for name in layer_arrays(0))
        self.term_weights, self._column_weights = _by_block(first, blocks)
        later = [layer_arrays(layer + 1) for layer in range(len(bundle.card.head.hidden))]
        self._layers = [[padded(bundle.arrays[name]) for name in names] for names in later]
        self._backwards = [padded(bundle.arrays[weights].T) for weights, _ in later]
        self._outputs = bundle.card.outputs
        self._class_axes = padded(np.eye(self._outputs))
        if bundle.card.head.output == "softmax":
            self._class_axes[:, self._outputs - 1] -= 1  # a class gains what "harmless" loses

    def forward(self, rows: Sequence[Rows], columns: Floats) -> Activations:
        values = self._bias[None].repeat(len(columns), axis=0)
        for own, weights in zip(rows, self.term_weights, strict=True):
            _add_sparse(values, own, weights)
        if columns.size:
            _add_dense(values, columns, self._column_weights)
        hidden = []
        for weights, bias in self._layers:
            hidden.append(np.maximum(values, 0, out=values))
            values = dense(hidden[-1], weights, bias)
        return Activations(values[:, : self._outputs].astype(np.float64), hidden)

    def slopes(self, activations: Activations, windows: Indices, classes: Indices) -> Floats:
        """How each class's logit, in its window, moves with the first layer's sums."""
        slopes = self._class_axes[classes]
        for weights, hidden in zip(self._backwards[::-1], activations.hidden[::-1], strict=True):
            earlier = np.zeros((len(slopes), weights.shape[1]), np.float32)
            _add_dense(earlier, slopes, weights)
            slopes = earlier * (hidden[windows] > 0)
        return slopes


class TreeHead:
    """Trees have no slopes, so their evidence follows linear weights that the trainer fitted."""

    def __init__(self, bundle: Bundle, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._forest = Forest(bundle.arrays, bundle.card.inputs, bundle.card.outputs)
        self._class_axes = padded(np.eye(len(bundle.card.classes)))
        self.term_weights, _ = _by_block(padded(bundle.arrays[EVIDENCE_WEIGHTS]), blocks)

    def forward(self, rows: Sequence[Rows], columns: Floats) -> Activations:
        return Activations(self._forest.predict(side_by_side(self._blocks, rows, columns)))

    def slopes(self, activations: Activations, windows: Indices, classes: Indices) -> Floats:
        return self._class_axes[classes]


def dense(inputs: Floats, weights: Floats, bias: Floats) -> Floats:
    """`inputs @ weights + bias`, for weights and a bias that are `padded`."""
    values = bias[None].repeat(len(inputs), axis=0)
    _add_dense(values, inputs, weights)
    return values


def probabilities(logits: NDArray[np.float64], card: ModelCard) -> NDArray[np.float64]:
    """Each class's score and then the overall one, as `schemas.card.Head` defines them."""
    logits = np.fmin(np.fmax(logits, -1e30), 1e30)  # a column's huge value can overflow a head
    scores = np.empty((len(logits), len(card.classes) + 1))
    # Format 1 knew no calls for help, and its models keep their scores.
    abuse = np.array([card.format == 1 or class_key(name) != "self harm" for name in card.classes])
    if card.head.output == "softmax":
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        scores[:] = odds / odds.cumsum(axis=1)[:, -1:]  # unlike a sum, always added in one order
        scores[:, -1] = (1 - scores[:, np.append(~abuse, True)].sum(axis=1)).clip(min=0)
        return scores
    scores[:, : card.outputs] = 1 / (1 + np.exp(-logits.clip(min=-700)))
    has_overall = card.head.output == "sigmoid+overall"
    if has_overall:
        abuse &= [name in card.thresholds for name in card.classes]
    scores[:, -1] = scores[:, np.append(abuse, has_overall)].max(axis=1, initial=0)
    return scores


def _by_block(weights: Floats, blocks: Sequence[Block]) -> tuple[list[Floats], Floats]:
    """A row of weights for each term of each block, and the columns' rows."""
    *parts, columns = np.split(weights, np.cumsum([block.width for block in blocks], dtype=int))
    for index, block in enumerate(blocks):
        if block.card.dimensions:  # a mean of vectors is linear, so it folds into the layer
            folded = np.zeros((block.card.size, weights.shape[1]), np.float32)
            for values, row in zip(block.vectors.T, parts[index], strict=True):
                folded += values[:, None] * row
            parts[index] = folded
    return parts, columns


@compiled
def sigmoid(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    """SciPy's `expit` to the bit, without the time that SciPy takes to load."""
    scores = np.zeros(logits.shape)
    for row in range(len(logits)):
        for column in range(logits.shape[1]):
            if not -logits[row, column] > _LARGEST_EXPONENT:
                scores[row, column] = 1 / (1 + math.exp(-logits[row, column]))
    return scores


@compiled
def _add_sparse(sums: Floats, rows: Rows, weights: Floats) -> None:
    values, columns, _, _, windows = rows
    for entry in range(len(values)):
        prefetch(weights, columns[min(entry + AHEAD, len(values) - 1)])
        for unit in range(0, sums.shape[1], LANES):
            add_scaled(sums, windows[entry], values[entry], weights, columns[entry], unit)


@compiled
def _add_dense(sums: Floats, inputs: Floats, weights: Floats) -> None:
    for window in range(len(sums)):
        for unit in range(0, sums.shape[1], LANES):
            for column in range(len(weights)):
                add_scaled(sums, window, inputs[window, column], weights, column, unit)
