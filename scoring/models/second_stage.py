"""Which passages go on to the encoder, how its logits are blended in, and its evidence."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.cascade import EncoderCard
from upstander.scoring.models.encoder import Encoder
from upstander.scoring.models.encoder_text import EncoderText, encoder_texts
from upstander.scoring.models.evidence import strongest_words
from upstander.scoring.models.term_model import Outputs
from upstander.scoring.models.tokenizer import Tokenizer
from upstander.text.kernels.compiled import Flags, Floats, Indices
from upstander.text.normalising.passages import Passages

_MOST_OF_A_PASSAGE = 0.75  # a larger window would say no more than the whole
_QUOTATION = re.compile('["“„«「].+["”“»」]', re.DOTALL)


class Excerpt(NamedTuple):
    passage: int
    start: int
    end: int
    penalty: float = 0


class Rescored(NamedTuple):
    """The two stages' logits for one excerpt."""

    start: int
    logits: NDArray[np.float64]
    piece_logits: Floats
    text: EncoderText
    tokenizer: Tokenizer

    def evidence(self, output: int) -> Indices:
        """Spans of the passage. A piece counts by its share of the soft maximum."""
        logits = self.piece_logits[:, output]
        spans = self.text.spans_of(self.tokenizer.offsets(self.text.text))
        return self.start + strongest_words(np.exp(logits - logits.max()), spans)


class SecondStage:
    def __init__(self, card: EncoderCard, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._card, self._arrays = card, arrays
        self._gate_shifts = np.nan_to_num(np.array(card.gate_shifts, float), nan=-np.inf)

    @cached_property
    def _encoder(self) -> Encoder:
        """Slow to build. A classifier's warm-up asks for it, so only a small job goes without."""
        return Encoder(self._card, self._arrays)

    def needs(self, first: Outputs, english: Flags) -> Flags:
        """The passages that the first stage cannot clear, or that are not all English."""
        highest = (first.values + self._gate_shifts).max(axis=1)
        return np.asarray(~english | (highest >= self._card.exits[0].english_gate))

    def read(
        self, passages: Passages, first: Outputs, english: Flags, needed: Flags
    ) -> tuple[dict[int, list[Rescored]], Indices]:
        """Rescore the passages that need it, the most doubtful first.

        Also gives those that need it but are past their post's limit.
        """
        doubts = first.values + self._gate_shifts
        highest = doubts.max(axis=1)
        rows = np.flatnonzero(needed)
        rows = rows[np.lexsort((-highest[rows], passages.posts[rows]))]
        posts = passages.posts[rows]
        within = np.arange(len(rows)) - posts.searchsorted(posts) < self._card.most_passages
        chosen = rows[within]

        excerpts = [Excerpt(row, 0, len(passages.texts[row])) for row in chosen.tolist()]
        # Harmless words drown abusive ones, so the worst window is read alone too. Not so where
        # something is quoted: there the words round it may show a victim who asks for help.
        worst = chosen[highest[chosen] >= self._card.window_gate]
        spans = first.locate(worst, doubts[worst].argmax(axis=1))
        for row, (start, end) in zip(worst.tolist(), spans.tolist(), strict=True):
            text = passages.texts[row]
            if 0 < end - start < _MOST_OF_A_PASSAGE * len(text) and not _QUOTATION.search(text):
                excerpts.append(Excerpt(row, start, end, self._card.window_penalty))

        results = self._rescore(excerpts, passages.texts, first.values, english)
        rescored = defaultdict(list)
        for excerpt, result in zip(excerpts, results, strict=True):
            rescored[excerpt.passage].append(result)
        return dict(rescored), rows[~within]

    def _rescore(
        self,
        excerpts: Sequence[Excerpt],
        passages: Sequence[str],
        first_logits: NDArray[np.float64],
        english: Flags,
    ) -> list[Rescored]:
        shares, rows = np.array(self._card.shares), [one.passage for one in excerpts]

        def blended(index: int, own: NDArray[np.float64]) -> NDArray[np.float64]:
            """The two stages make different mistakes, so a blend beats either."""
            mixed = shares * own + (1 - shares) * first_logits[rows[index]]
            return np.asarray(mixed - excerpts[index].penalty)

        def goes_on(index: int, number: int, own: NDArray[np.float64]) -> bool:
            further = self._card.exits[number]
            gate = further.english_gate if english[rows[index]] else further.other_gate
            return gate is None or bool((blended(index, own) + self._gate_shifts).max() >= gate)

        typed = [passages[row][start:end] for row, start, end, _ in excerpts]
        texts, tokenizer = encoder_texts(typed, english[rows].tolist()), self._encoder.tokenizer
        encoded = self._encoder.encode([text.text for text in texts], goes_on)
        return [
            Rescored(one.start, blended(index, own.logits), own.piece_logits, text, tokenizer)
            for index, (one, own, text) in enumerate(zip(excerpts, encoded, texts, strict=True))
        ]
