"""Which passages go on to the encoder, how its logits are blended in, and its evidence."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.cascade import EncoderCard
from upstander.scoring.kernels.compiled import Flags, Indices
from upstander.scoring.models.encoder import Encoded, Encoder
from upstander.scoring.models.encoder_text import EncoderText, encoder_texts
from upstander.scoring.models.evidence import strongest_words


class Rescored(NamedTuple):
    logits: NDArray[np.float64]
    text: EncoderText
    encoded: Encoded

    def evidence(self, output: int) -> Indices:
        """Spans of the passage. A piece counts by its share of the soft maximum."""
        logits = self.encoded.piece_logits[:, output]
        spans = self.text.spans_of(self.encoded.offsets)
        return strongest_words(np.exp(logits - logits.max()), spans)


class SecondStage:
    """`gated` says which outputs can send a passage on."""

    def __init__(self, card: EncoderCard, arrays: Mapping[str, NDArray[Any]], gated: Flags) -> None:
        self._card, self._gated = card, gated
        self._encoder = Encoder(card, arrays)

    def choose(
        self, logits: NDArray[np.float64], english: Flags, readable: Flags, posts: Indices
    ) -> tuple[Indices, Indices]:
        """The passages that go on, and those that should but are past their post's limit."""
        highest = logits[:, self._gated].max(axis=1)
        wanted = np.flatnonzero(
            readable & (~english | (highest >= self._card.exits[0].english_gate))
        )
        wanted = wanted[np.lexsort((-highest[wanted], posts[wanted]))]
        ranks = np.arange(len(wanted)) - posts[wanted].searchsorted(posts[wanted])
        within = ranks < self._card.most_passages
        return wanted[within], wanted[~within]

    def rescore(
        self, passages: Sequence[str], logits: NDArray[np.float64], english: Flags
    ) -> list[Rescored]:
        """Given the first stage's logits, which count only in English."""
        shares = np.where(english, self._card.share, 1.0)

        def blended(row: int, own: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.asarray(shares[row] * own + (1 - shares[row]) * logits[row])

        def goes_on(row: int, number: int, own: NDArray[np.float64]) -> bool:
            further = self._card.exits[number]
            gate = further.english_gate if english[row] else further.other_gate
            return gate is None or bool(blended(row, own)[self._gated].max() >= gate)

        texts = encoder_texts(passages, english.tolist())
        encoded = self._encoder.encode([text.text for text in texts], goes_on)
        return [
            Rescored(blended(row, own.logits), texts[row], own) for row, own in enumerate(encoded)
        ]
