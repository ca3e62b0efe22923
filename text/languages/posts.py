"""The language of a whole post, however long it is."""

from collections.abc import Sequence
from statistics import mode

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.cleaning import Cleaning
from upstander.schemas.decision import NO_WORDS
from upstander.text.cleaning import split_words
from upstander.text.languages.identifying import identify
from upstander.text.normalising import normalise
from upstander.text.normalising.passages import Passages, passages_of

_PASSAGE_LENGTH = 280
_EXCERPTS, _EXCERPT_LENGTH = 20, 1_000  # all that is read of a post longer than they are together


def languages_of(texts: Sequence[str]) -> list[str]:
    passages = passages_of(normalise(list(map(_sample, texts))).texts, _PASSAGE_LENGTH)
    codes = identify(passages.texts, split_words(passages.texts, Cleaning())).codes
    return list(main_languages(codes, passages).tolist())


def _sample(text: str) -> str:
    if (step := len(text) // _EXCERPTS) <= _EXCERPT_LENGTH:
        return text
    return "\n".join(text[n * step : n * step + _EXCERPT_LENGTH] for n in range(_EXCERPTS))


def main_languages(codes: NDArray[np.str_], passages: Passages) -> NDArray[np.str_]:
    """For each post, the language of most of its passages."""
    if not passages.later:
        return codes
    count = len(codes) - len(passages.later)
    of_long_posts: dict[int, list[str]] = {}
    for post, code in zip(passages.later, codes[count:].tolist(), strict=True):
        of_long_posts.setdefault(post, [codes[post]]).append(code)
    main = codes[:count].copy()
    for post, own in of_long_posts.items():
        main[post] = mode([code for code in own if code != NO_WORDS] or own)
    return main
