"""Cuts the encoder's text into the word pieces that it knows."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from upstander.schemas.cascade import MOST_PIECES

SPECIAL_PIECES = ("<s>", "</s>", "<unk>")
_START, _END, _UNKNOWN = range(3)


class Tokenizer:
    """The pieces start with `SPECIAL_PIECES`. The text is already cleaned, so none is changed."""

    def __init__(self, pieces: Iterable[str], log_probabilities: Iterable[float]) -> None:
        model, kinds = ModelProto(), ModelProto.SentencePiece
        model.normalizer_spec.remove_extra_whitespaces = False
        add = model.pieces.add
        for piece, score in zip(pieces, log_probabilities, strict=True):
            add(piece=piece, score=score)
        model.pieces[_START].type = model.pieces[_END].type = kinds.CONTROL
        model.pieces[_UNKNOWN].type = kinds.UNKNOWN
        self._processor = SentencePieceProcessor(model_proto=model.SerializeToString())

    def ids(self, text: str) -> list[int]:
        """Between the marks for its start and its end. Even an empty text has a piece."""
        return [_START, *(self._processor.encode(text) or [_UNKNOWN])[: MOST_PIECES - 2], _END]

    def offsets(self, text: str) -> list[tuple[int, int]]:
        """Where each piece is in the text. The first starts with a space that is not there."""
        pieces = self._processor.encode(text, out_type=str)[: MOST_PIECES - 2]
        return [(max(a, 0), b) for a, b in pairwise(accumulate(map(len, pieces), initial=-1))]
