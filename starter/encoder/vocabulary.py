"""Cuts the base model's 250,000 word pieces down to those that the starter's languages use."""

import json
import sys
import unicodedata
from collections import Counter
from dataclasses import dataclass

import torch
import wordfreq
from tokenizers import Tokenizer
from torch import Tensor

from upstander.scoring.models.encoder import SPECIAL_PIECES

LANGUAGES = (
    "en", "es", "pt", "fr", "de", "it", "nl", "pl", "tr", "ru",
    "uk", "el", "ar", "hi", "id", "vi", "zh", "ja", "ko",
)  # fmt: skip
PIECES = 90_000
_WORDS_OF_A_LANGUAGE = 80_000
_RARE = -20.0  # the log-probability of a piece that is added


@dataclass(frozen=True)
class Vocabulary:
    pieces: list[str]
    log_probabilities: list[float]
    vectors: Tensor


def pruned_vocabulary(base: Tokenizer, vectors: Tensor) -> Vocabulary:
    """An emoji that the base lacks is added, and starts as the mean of its name's pieces."""
    pieces, log_probabilities = zip(*json.loads(base.to_str())["model"]["vocab"], strict=True)
    special = [base.token_to_id(piece) for piece in SPECIAL_PIECES]
    marks = [at for at, piece in enumerate(pieces) if _is_always_kept(piece)]
    used = (at for at, _ in _use_of_pieces(base).most_common())
    kept = list(dict.fromkeys([*special, *marks, *used]))[:PIECES]

    emoji = [chr(code) for code in range(0x2600, sys.maxunicode) if _is_emoji(chr(code))]
    emoji = [symbol for symbol in emoji if base.token_to_id(symbol) is None]
    names = base.encode_batch(
        [unicodedata.name(e).lower() for e in emoji], add_special_tokens=False
    )
    means = torch.stack([vectors[name.ids].mean(dim=0) for name in names])
    means *= vectors[kept].norm(dim=1).mean() / means.norm(dim=1, keepdim=True)
    return Vocabulary(
        [pieces[at] for at in kept] + emoji,
        [log_probabilities[at] for at in kept] + [_RARE] * len(emoji),
        torch.cat([vectors[kept], means]),
    )


def _use_of_pieces(base: Tokenizer) -> Counter[int]:
    """Rare words count for more than their share, since abuse is mostly in rare words."""
    use: Counter[int] = Counter()
    for language in LANGUAGES:
        frequencies = wordfreq.get_frequency_dict(language)
        words = wordfreq.top_n_list(language, _WORDS_OF_A_LANGUAGE)
        weights = [frequencies[word] ** 0.7 for word in words]
        if language == "el":  # wordfreq folds the final sigma
            words = [word[:-1] + word[-1].replace("σ", "ς") for word in words]
        encodings = base.encode_batch(words, add_special_tokens=False)
        for word, weight, encoding in zip(words, weights, encodings, strict=True):
            inner = base.token_to_id(word) if language in ("zh", "ja", "ko") else None
            for at in filter(None, (*encoding.ids, inner)):
                use[at] += weight  # type: ignore[assignment]
    return use


def _is_always_kept(piece: str) -> bool:
    """Punctuation, emoji, and the single letters that any word can be spelled from."""
    bare = piece.lstrip("▁")
    if len(bare) == 1 and not bare.isupper():
        return ord(bare) < 0x980 or _is_emoji(bare)
    return len(bare) < 4 and all(character in ".,!?:;\"'()0123456789" for character in bare)


def _is_emoji(character: str) -> bool:
    is_pictograph = "\u2600" <= character <= "\u27bf" or "\U0001f300" <= character <= "\U0001faff"
    return is_pictograph and unicodedata.category(character) == "So"
