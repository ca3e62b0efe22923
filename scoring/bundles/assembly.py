"""Packs feature blocks and a fitted head into a bundle, and takes the blocks out again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.card import Head, ModelCard, Output
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.layout import EVIDENCE_WEIGHTS, block_array, layer_arrays, with_base
from upstander.scoring.features.blocks import Block
from upstander.text.cleaning.steps import stop_words_of

_BLOCK_ARRAYS = {"keys": np.uint64, "idf": np.float32, "vectors": np.float32}


@dataclass(frozen=True)
class Dense:
    """Each layer is its weights (inputs x outputs) and its bias, with ReLU between layers."""

    layers: Sequence[tuple[NDArray[Any], NDArray[Any]]]
    output: Output


@dataclass(frozen=True)
class Trees:
    """`evidence_weights` (inputs x classes) say how much each input points to each class."""

    arrays: Mapping[str, NDArray[Any]]
    evidence_weights: NDArray[Any]
    output: Output


def assemble(
    head: Dense | Trees, blocks: Sequence[Block], base: Bundle | None = None, **card_fields: Any
) -> Bundle:
    arrays: dict[str, NDArray[Any]] = {}
    for index, block in enumerate(blocks):
        used = (not block.card.hashed, block.card.weighting.idf, block.card.dimensions)
        names = (name for name, is_used in zip(_BLOCK_ARRAYS, used, strict=True) if is_used)
        arrays |= {block_array(index, name): getattr(block, name) for name in names}
    if isinstance(head, Trees):
        arrays |= {**head.arrays, EVIDENCE_WEIGHTS: _stored(head.evidence_weights)}
        shape = Head(kind="trees", output=head.output)
    else:
        for index, layer in enumerate(head.layers):
            arrays |= dict(zip(layer_arrays(index), map(_stored, layer), strict=True))
        hidden = tuple(len(bias) for _, bias in head.layers[:-1])
        shape = Head(kind="dense", output=head.output, hidden=hidden)

    card = ModelCard(head=shape, blocks=tuple(block.card for block in blocks), **card_fields)
    if card.cleaning.stop_words is True:  # written out, because packaged lists change
        listed = card.cleaning.model_copy(
            update={"stop_words": tuple(stop_words_of(card.cleaning))}
        )
        card = card.model_copy(update={"cleaning": listed})
    return Bundle.build(card, with_base(arrays, base.arrays) if base else arrays)


def blocks_of(bundle: Bundle) -> list[Block]:
    blocks = []
    for index, card in enumerate(bundle.card.blocks):
        arrays: dict[str, Any] = {
            name: np.array(bundle.arrays.get(block_array(index, name), ()), kind)
            for name, kind in _BLOCK_ARRAYS.items()
        }
        blocks.append(Block(card, **arrays))
    return blocks


def _stored(array: NDArray[Any]) -> NDArray[Any]:
    return array if array.dtype == np.float16 else array.astype(np.float32)
