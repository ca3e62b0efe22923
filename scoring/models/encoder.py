"""The second stage: a transformer that gives logits to each piece of a passage."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.cascade import EncoderCard, Exit
from upstander.scoring.bundles.encoder_layout import PREFIX, layer_shapes, pieces_of
from upstander.scoring.models.heads import dense
from upstander.scoring.models.tokenizer import Tokenizer
from upstander.scoring.models.transformer import Layer
from upstander.text.kernels.compiled import Floats
from upstander.text.kernels.simd import padded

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
        sizes, results = list(map(len, ids)), dict[int, Encoded]()
        by_length = sorted(range(len(texts)), key=sizes.__getitem__)
        for rows in _parts(by_length, sizes, _PIECES_IN_PROGRESS):
            states: dict[int, Floats] = {}
            for number, one in enumerate(self._exits):
                if number:
                    rows = [row for row in rows if goes_on(row, number, results[row].logits)]
                layers = self._layers[self._exits[number - 1].depth if number else 0 : one.depth]
                for part in _parts(rows, sizes, _PIECES_AT_ONCE):
                    lengths = [sizes[row] for row in part]
                    if number:
                        batch = np.concatenate([states[row] for row in part])
                    else:
                        batch = self._embedded([ids[row] for row in part])
                    for layer in layers:
                        batch = layer(batch, lengths)
                    logits = dense(batch, *self._heads[one.depth])[:, : self._outputs]
                    for row, end in zip(part, accumulate(lengths), strict=True):
                        own = slice(end - sizes[row], end)
                        states[row], results[row] = batch[own], _exit(one, logits[own])
        return [results[row] for row in range(len(texts))]

    def _embedded(self, texts: Sequence[list[int]]) -> Floats:
        own, ids = self._arrays, np.array([*chain.from_iterable(texts)])
        positions = np.concatenate([own["positions"][: len(text)] for text in texts])
        packed = own["piece_levels"][ids]
        levels = np.hstack([packed >> 4, packed & 15], dtype=np.float32)
        states = (levels - 7.5) * own["piece_steps"][ids, None] + positions
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(np.square(states).mean(axis=1, keepdims=True) + 1e-12)
        return np.asarray(states * own["gain"] + own["shift"])


def _exit(one: Exit, piece_logits: Floats) -> Encoded:
    """A text's logits are a soft maximum of its pieces', but for the start and end marks."""
    pieces = piece_logits[1:-1]
    logits = np.logaddexp.reduce(pieces, axis=0, dtype=np.float64) - np.log(len(pieces))
    return Encoded(logits * one.slope + one.shift, pieces)


def _parts(rows: list[int], sizes: Sequence[int], most: int) -> Iterator[list[int]]:
    """Runs of the rows with at most so many pieces, or with one row that has more."""
    part, total = list[int](), 0
    for row in rows:
        if part and total + sizes[row] > most:
            yield part
            part, total = [], 0
        part.append(row)
        total += sizes[row]
    if part:
        yield part
