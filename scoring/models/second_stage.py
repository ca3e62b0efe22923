"""Which passages go on to the encoder, how its logits are blended in, and its evidence."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.cascade import EncoderCard
from upstander.scoring.kernels.compiled import Flags, Floats, Indices
from upstander.scoring.models.encoder import Encoder
from upstander.scoring.models.encoder_text import EncoderText, encoder_texts
from upstander.scoring.models.evidence import strongest_words
from upstander.scoring.models.tokenizer import Tokenizer
from upstander.scoring.normalising.passages import Passages


class Rescored(NamedTuple):
    logits: NDArray[np.float64]
    piece_logits: Floats
    text: EncoderText
    tokenizer: Tokenizer

    def evidence(self, output: int) -> Indices:
        """Spans of the passage. A piece counts by its share of the soft maximum."""
        logits = self.piece_logits[:, output]
        spans = self.text.spans_of(self.tokenizer.offsets(self.text.text))
        return strongest_words(np.exp(logits - logits.max()), spans)


class SecondStage:
    def __init__(self, card: EncoderCard, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._card, self._encoder = card, Encoder(card, arrays)
        self._gate_shifts = np.nan_to_num(np.array(card.gate_shifts, float), nan=-np.inf)

    def read(
        self, passages: Passages, logits: NDArray[np.float64], english: Flags, has_words: Flags
    ) -> tuple[dict[int, Rescored], Indices]:
        """Rescore the passages that need it, given the first stage's logits.

        Also gives those that need it but are past their post's limit. The most doubtful go first.
        """
        highest = (logits + self._gate_shifts).max(axis=1)
        doubtful = highest >= self._card.exits[0].english_gate
        rows = np.flatnonzero(has_words & (doubtful | ~english))
        rows = rows[np.lexsort((-highest[rows], passages.posts[rows]))]
        posts = passages.posts[rows]
        within = np.arange(len(rows)) - posts.searchsorted(posts) < self._card.most_passages
        chosen = rows[within].tolist()
        texts = [passages.texts[row] for row in chosen]
        results = self._rescore(texts, logits[chosen], english[chosen])
        return dict(zip(chosen, results, strict=True)), rows[~within]

    def _rescore(
        self, passages: Sequence[str], logits: NDArray[np.float64], english: Flags
    ) -> list[Rescored]:
        shares = np.array(self._card.shares)

        def blended(row: int, own: NDArray[np.float64]) -> NDArray[np.float64]:
            """The two stages make different mistakes, so a blend beats either."""
            return np.asarray(shares * own + (1 - shares) * logits[row])

        def goes_on(row: int, number: int, own: NDArray[np.float64]) -> bool:
            further = self._card.exits[number]
            gate = further.english_gate if english[row] else further.other_gate
            return gate is None or bool((blended(row, own) + self._gate_shifts).max() >= gate)

        texts = encoder_texts(passages, english.tolist())
        encoded = self._encoder.encode([text.text for text in texts], goes_on)
        return [
            Rescored(
                blended(row, own.logits), own.piece_logits, texts[row], self._encoder.tokenizer
            )
            for row, own in enumerate(encoded)
        ]
