"""The names, shapes and types of an encoder's arrays."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.cascade import MOST_PIECES, EncoderCard
from upstander.schemas.errors import UpstanderError

PREFIX = "encoder."
# The pieces as UTF-8, a line each. Its length is the only one that the card does not give.
PIECES = f"{PREFIX}pieces"
# With larger weights, processors that lack VNNI instructions overflow and give other scores.
LARGEST_LEVEL = 63

Shapes: TypeAlias = dict[str, tuple[tuple[int, ...], str]]


def encoder_arrays(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {name: array for name, array in arrays.items() if name.startswith(PREFIX)}


def check_encoder(card: EncoderCard, outputs: int, arrays: Mapping[str, NDArray[Any]]) -> None:
    shapes = {name: (array.shape, array.dtype.name) for name, array in arrays.items()}
    if not (
        shapes.pop(PIECES, None)
        and shapes == _shapes(card, outputs)
        and len(card.shares) == len(card.gate_shifts) == outputs
        and arrays[PIECES].tobytes().count(b"\n") + 1 == card.pieces
        and all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f")
    ):
        raise UpstanderError("The model's encoder does not fit its card; copy the model again.")


def pieces_of(arrays: Mapping[str, NDArray[Any]]) -> list[str]:
    return arrays[PIECES].tobytes().decode(errors="replace").split("\n")


def _shapes(card: EncoderCard, outputs: int) -> Shapes:
    width = card.width
    shapes: Shapes = {
        "log_probabilities": ((card.pieces,), "float32"),
        "piece_levels": ((card.pieces, width // 2), "uint8"),  # two 4-bit levels to a byte
        "piece_steps": ((card.pieces,), "float32"),
        "positions": ((MOST_PIECES, width), "float32"),
        "gain": ((width,), "float32"),
        "shift": ((width,), "float32"),
    }
    for layer in range(card.exits[-1].depth):
        shapes |= {f"layer{layer}.{name}": shape for name, shape in layer_shapes(card).items()}
    for one in card.exits:
        shapes[f"exit{one.depth}.weights"] = ((width, outputs), "float32")
        shapes[f"exit{one.depth}.bias"] = ((outputs,), "float32")
    return {PREFIX + name: shape for name, shape in shapes.items()}


def layer_shapes(card: EncoderCard) -> Shapes:
    width, wide = card.width, card.feed_forward
    linear = dict.fromkeys(("query", "key", "value", "mix"), (width, width))
    shapes: Shapes = {}
    for name, shape in (linear | {"up": (width, wide), "down": (wide, width)}).items():
        shapes[f"{name}_weights"] = (shape, "int8")
        shapes[f"{name}_scales"] = shapes[f"{name}_bias"] = (shape[1:], "float32")
    for name in ("attention", "output"):
        shapes[f"{name}_gain"] = shapes[f"{name}_shift"] = ((width,), "float32")
    return shapes
