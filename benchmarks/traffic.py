"""The streams of posts that the worker's benchmarks send."""

import random
from collections.abc import Iterable
from functools import cache
from typing import Any

from benchmarks.measuring_sets import Half, ordinary_tweets
from starter.data.files import read

Message = dict[str, Any]

ROUGH_SHARE = 0.05
_HALVES: tuple[Half, ...] = ("develop", "report")


def tweet_stream(count: int, foreign_share: float = 0) -> list[Message]:
    """Ordinary tweets, drawn again and again, and SOSNet's mostly abusive ones among them."""
    english, foreign = _ordinary()
    shares = [ROUGH_SHARE, foreign_share, 1 - ROUGH_SHARE - foreign_share]
    draw = random.Random(0)
    return _messages(map(draw.choice, draw.choices([_rough(), foreign, english], shares, k=count)))


def unrepeated_stream() -> list[Message]:
    """Each ordinary English tweet and GoEmotions comment once, with the same share of SOSNet."""
    comments = read("goemotions/*.tsv", sep="\t", header=None)[0]
    texts, draw = list(dict.fromkeys([*_ordinary()[0], *comments])), random.Random(0)
    texts += draw.sample(_rough(), round(len(texts) * ROUGH_SHARE / (1 - ROUGH_SHARE)))
    return _messages(draw.sample(texts, len(texts)))


@cache
def _ordinary() -> tuple[list[str], list[str]]:
    """The English tweets, and the others."""
    halves = [ordinary_tweets(half) for half in _HALVES]
    english = [text for half in halves for text in half.pop("en")]
    return english, [text for half in halves for texts in half.values() for text in texts]


@cache
def _rough() -> list[str]:
    return list(dict.fromkeys(read("sosnet/*.csv").tweet_text))


def _messages(texts: Iterable[str]) -> list[Message]:
    return [{"id": str(number), "text": text} for number, text in enumerate(texts)]
