"""The second stage: a transformer that gives logits to each piece of a passage."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.cascade import EncoderCard, Exit
from upstander.scoring.bundles.encoder_layout import PREFIX, layer_shapes, pieces_of
from upstander.scoring.kernels.compiled import Floats, Indices
from upstander.scoring.kernels.simd import padded
from upstander.scoring.models.heads import dense
from upstander.scoring.models.tokenizer import Tokenizer
from upstander.scoring.models.transformer import Layer

_PIECES_AT_ONCE = 256  # so that a layer's activations stay in the processor's cache
_PIECES_IN_PROGRESS = 16_384  # bounds the states that are kept between exits


class Encoded(NamedTuple):
    """What the last exit that a text reached made of it."""

    logits: NDArray[np.float64]  # one for each output
    piece_logits: Floats  # pieces x outputs


class Encoder:
    def __init__(self, card: EncoderCard, arrays: Mapping[str, NDArray[Any]]) -> None:
        own = self._arrays = {name.removeprefix(PREFIX): arrays[name] for name in arrays}
        self.tokenizer = Tokenizer(pieces_of(arrays), own["log_probabilities"].tolist())
        self._exits = card.exits
        self._heads = {
            one.depth: [padded(own[f"exit{one.depth}.{name}"]) for name in ("weights", "bias")]
            for one in card.exits
        }
        self._outputs = len(card.shares)
        self._layers = [
            Layer({name: own[f"layer{layer}.{name}"] for name in layer_shapes(card)}, card.heads)
            for layer in range(card.exits[-1].depth)
        ]

    def encode(
        self, texts: Sequence[str], goes_on: Callable[[int, int, NDArray[np.float64]], bool]
    ) -> list[Encoded]:
        """`goes_on(text, exit, logits)` says whether a text needs to go as far as that exit."""
        ids = [self.tokenizer.ids(text) for text in texts]
        results: dict[int, Encoded] = {}
        for rows in _parts([len(own) for own in ids]):
            states = {row: self._embedded(np.array(ids[row])) for row in rows}
            for number, one in enumerate(self._exits):
                if number:
                    rows = [row for row in rows if goes_on(row, number, results[row].logits)]
                layers = self._layers[self._exits[number - 1].depth if number else 0 : one.depth]
                for row, state in _through(layers, {row: states[row] for row in rows}):
                    states[row] = state
                    results[row] = self._exit(one, state)
        return [results[row] for row in range(len(texts))]

    def _embedded(self, ids: Indices) -> Floats:
        own = self._arrays
        packed = own["piece_levels"][ids]
        levels = np.hstack([packed >> 4, packed & 15], dtype=np.float32)
        states = (levels - 7.5) * own["piece_steps"][ids, None] + own["positions"][: len(ids)]
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(np.square(states).mean(axis=1, keepdims=True) + 1e-12)
        return np.asarray(states * own["gain"] + own["shift"])

    def _exit(self, one: Exit, state: Floats) -> Encoded:
        """A text's logits are a soft maximum of its pieces', but for the start and end marks."""
        pieces = dense(state[1:-1], *self._heads[one.depth])[:, : self._outputs]
        logits = np.logaddexp.reduce(pieces, axis=0, dtype=np.float64) - np.log(len(pieces))
        return Encoded(logits * one.slope + one.shift, pieces)


def _parts(lengths: list[int]) -> Iterator[list[int]]:
    """The rows in order of length, in parts of a bounded number of pieces."""
    order = np.argsort(lengths, kind="stable")
    ends = np.array(lengths, np.int64)[order].cumsum() // _PIECES_IN_PROGRESS
    return (part.tolist() for part in np.split(order, np.flatnonzero(np.diff(ends)) + 1))


def _through(layers: Sequence[Layer], states: Mapping[int, Floats]) -> Iterator[tuple[int, Floats]]:
    """Texts of one length go together, so nothing is padded and no text affects another."""
    for length, group in groupby(states, key=lambda row: len(states[row])):
        rows, size = list(group), max(_PIECES_AT_ONCE // length, 1)
        for start in range(0, len(rows), size):
            batch = np.stack([states[row] for row in rows[start : start + size]])
            for layer in layers:
                batch = layer(batch)
            yield from zip(rows[start : start + size], batch, strict=True)
