"""Which arrays a card calls for. The compiled loops check no bounds, so this must be strict."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.card import ModelCard
from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.encoder_layout import PREFIX, check_encoder, encoder_arrays
from upstander.scoring.bundles.trees import Forest

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

EVIDENCE_WEIGHTS = "pointers"  # of a tree model
BASE = "base."  # before the names of the arrays of an adapted model's base
_LARGEST_WEIGHT = 1e12


def block_array(block: int, name: str) -> str:
    return f"block{block}.{name}"


def layer_arrays(layer: int) -> tuple[str, str]:
    return f"layer{layer}.weights", f"layer{layer}.bias"


def with_base(own: Arrays, base: Arrays) -> Arrays:
    """An adapted model's arrays. There is one encoder at most, so its names stay as they are."""
    encoder = encoder_arrays(base)
    return {**own, **{name if name in encoder else BASE + name: base[name] for name in base}}


def base_arrays(arrays: Arrays) -> Arrays:
    inner = {name.removeprefix(BASE): arrays[name] for name in arrays if name.startswith(BASE)}
    return inner | encoder_arrays(arrays)


def check_arrays(card: ModelCard, arrays: Arrays) -> None:
    if card.adaptation:
        check_arrays(card.adaptation.base, base_arrays(arrays))
        arrays = {name: arrays[name] for name in arrays if not name.startswith((BASE, PREFIX))}
    shapes = _shapes(card)
    own = {name for name in arrays if card.head.kind == "dense" or not name.startswith("trees.")}
    if card.cascade and card.cascade.encoder:
        check_encoder(card.cascade.encoder, card.outputs, encoder_arrays(arrays))
        own -= encoder_arrays(arrays).keys()
    for name in sorted(own | shapes.keys()):
        if name not in arrays or arrays[name].shape != shapes.get(name):
            raise UpstanderError(f"The model's {name} does not fit its card; train it again.")
        if not _holds_numbers(arrays[name], keys=name.endswith(".keys")):
            raise UpstanderError(f"The model's {name} holds impossible values; train it again.")
    if card.head.kind == "trees":
        Forest(arrays, card.inputs, card.outputs)


def _shapes(card: ModelCard) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for index, block in enumerate(card.blocks):
        if not block.hashed:
            shapes[block_array(index, "keys")] = (block.size,)
        if block.weighting.idf:
            shapes[block_array(index, "idf")] = (block.size,)
        if block.dimensions:
            shapes[block_array(index, "vectors")] = (block.size, block.dimensions)
    if card.head.kind == "trees":
        return shapes | {EVIDENCE_WEIGHTS: (card.inputs, len(card.classes))}
    for layer, shape in enumerate(pairwise((card.inputs, *card.head.hidden, card.outputs))):
        weights, bias = layer_arrays(layer)
        shapes |= {weights: shape, bias: shape[1:]}
    return shapes


def _holds_numbers(array: NDArray[Any], *, keys: bool) -> bool:
    if keys:
        return bool(array.dtype == np.uint64)
    return array.dtype.kind == "f" and float(np.abs(array).max(initial=0)) < _LARGEST_WEIGHT
