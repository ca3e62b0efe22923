"""Scoring the passages of a huge post a few at a time, since all their terms take 200 MB."""

from collections.abc import Iterator, Sequence

import numpy as np

from upstander.schemas.post import Features
from upstander.scoring.models.term_model import Outputs, TermModel
from upstander.text.cleaning import Words
from upstander.text.kernels.compiled import Indices

_MOST_LETTERS = 600_000  # a usual batch has fewer, and is scored at once
_PASSAGES_IN_A_PART = 256


def outputs_in_parts(
    model: TermModel, words: Words, features: Sequence[Features | None]
) -> Outputs:
    """The same as `model.outputs`. A part's terms are dropped, and found again if asked about."""
    if len(words.letters) <= _MOST_LETTERS:
        return model.outputs(words, features)

    def part(start: int) -> Outputs:
        stop = start + _PASSAGES_IN_A_PART
        return model.outputs(words.part(start, stop), features[start:stop])

    def parts_with(passages: Indices) -> Iterator[tuple[Outputs, Indices, Indices]]:
        """Each part that has some of these, with their places in `passages` and in the part."""
        numbers, within = np.divmod(passages, _PASSAGES_IN_A_PART)
        for number in np.unique(numbers).tolist():
            places = np.flatnonzero(numbers == number)
            yield part(number * _PASSAGES_IN_A_PART), places, within[places]

    def explain(passages: Indices, classes: Indices) -> Indices:
        found = [np.empty((0, 3), np.int64)]
        for outputs, places, own in parts_with(passages):
            found.append(spans := outputs.explain(own, classes[places]))
            spans[:, 0] = places[spans[:, 0]]
        spans = np.concatenate(found)
        return spans[np.argsort(spans[:, 0], kind="stable")]

    def locate(passages: Indices, classes: Indices) -> Indices:
        spans = np.empty((len(passages), 2), np.int64)
        for outputs, places, own in parts_with(passages):
            spans[places] = outputs.locate(own, classes[places])
        return spans

    arrays = [part(start)[:3] for start in range(0, len(words), _PASSAGES_IN_A_PART)]
    values, counts, unknown = map(np.concatenate, zip(*arrays, strict=True))
    return Outputs(values, counts, unknown, explain, locate)
