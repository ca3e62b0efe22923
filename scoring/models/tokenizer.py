"""Cuts the encoder's text into the word pieces that it knows."""

from collections.abc import Iterable

from tokenizers import Tokenizer, models, pre_tokenizers, processors

SPECIAL_PIECES = ("<s>", "</s>", "<unk>")


def unigram_tokenizer(pieces: Iterable[str], log_probabilities: Iterable[float]) -> Tokenizer:
    """The pieces start with `SPECIAL_PIECES`. The text is already cleaned, so none is changed."""
    vocabulary = list(zip(pieces, log_probabilities, strict=True))
    tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=2))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return tokenizer
