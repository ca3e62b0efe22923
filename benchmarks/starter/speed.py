"""Posts scored for each CPU-second, with evidence, beside the peers in the same run.

The reader keeps a cache of unusual words. It is cold when it has just been emptied, and warm when
it has seen the same posts once.
"""

import random
import time
from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from benchmarks.measuring_sets import Half, ordinary_tweets
from benchmarks.starter import peers, show
from harness.posts import posts_of
from starter.data.files import read
from upstander.schemas.post import Post
from upstander.scoring.classifier import Classifier
from upstander.text.words.cleaner import reader_for

PEER, BERT = "alt-profanity-check", "toxic-bert"
TARGETS = {"starter-fast, cold": 3.0, "starter-fast, warm": 4.0}  # on English tweets
POSTS, ROUNDS = 4000, 9
SLOW_POSTS, BERT_POSTS, SLOW_ROUNDS = 1500, 128, 3
CALLS, CALL_SIZES = 300, (1, 10)

Score = Callable[[Sequence[str]], object]


def measure(starters: dict[str, Classifier], half: Half) -> None:
    tweets = ordinary_tweets(half)
    pools = {
        "English tweets": tweets.pop("en"),
        "other tweets": [text for in_language in tweets.values() for text in in_language],
        "SOSNet": read("sosnet/*.csv").tweet_text.tolist(),
    }
    traffic = {
        name: random.Random(0).sample(pool, min(POSTS, len(pool))) for name, pool in pools.items()
    }
    fast, whole = starters["starter-fast"], starters["starter"]

    rates = _medians(partial(_beside_the_linear_peer, fast), traffic, ROUNDS)
    show("Posts for each CPU-second", rates.round().astype(int))
    ratios = (rates / rates.loc[PEER]).drop(PEER)
    show(f"As a multiple of {PEER}'s", ratios.assign(**{"target, in English": pd.Series(TARGETS)}))

    scorers = {name: scorer(model) for name, model in starters.items()} | {
        PEER: peers.alt_profanity_check
    }
    costs = {
        f"{size} at a time": {
            name: _microseconds_a_call(score, traffic["English tweets"], size)
            for name, score in scorers.items()
        }
        for size in CALL_SIZES
    }
    show("CPU microseconds for each call, on English tweets", pd.DataFrame(costs))

    peers.toxic_bert_uncached(["Load it."])
    rates = _medians(partial(_beside_the_transformer, whole), traffic, SLOW_ROUNDS)
    show("Posts for each CPU-second, with a cold cache", rates.round().astype(int))
    show(f"As a multiple of {BERT}'s", (rates / rates.loc[BERT]).drop(BERT))
    first_stage = whole.first_stage()
    shares = {
        name: first_stage.judge(posts_of(texts)).second_stage.mean()
        for name, texts in traffic.items()
    }
    show("The share that goes on to the second stage", pd.Series(shares))


def _medians(
    one_round: Callable[[list[str], int], dict[str, float]],
    traffic: dict[str, list[str]],
    rounds: int,
) -> pd.DataFrame:
    """The scorers take turns, so that a busy moment falls on all alike."""
    return pd.DataFrame(
        {
            name: pd.DataFrame(one_round(posts, turn) for turn in range(rounds)).median()
            for name, posts in traffic.items()
        }
    )


def _beside_the_linear_peer(model: Classifier, posts: list[str], turn: int) -> dict[str, float]:
    cold, warm = _cold_rate(model, posts), rate(scorer(model), posts)
    return dict(zip(TARGETS, (cold, warm), strict=True)) | {
        PEER: rate(peers.alt_profanity_check, posts)
    }


def _beside_the_transformer(model: Classifier, posts: list[str], turn: int) -> dict[str, float]:
    sample = random.Random(turn).sample(posts, SLOW_POSTS)
    return {
        "starter": _cold_rate(model, sample),
        BERT: rate(peers.toxic_bert_uncached, sample[:BERT_POSTS]),
    }


def _cold_rate(model: Classifier, posts: list[str]) -> float:
    reader_for.cache_clear()
    model.judge(posts_of(["Build the tables again.", "Y otra vez en español."]))
    return rate(scorer(model), posts)


def _microseconds_a_call(score: Score, posts: list[str], size: int) -> int:
    def in_calls(texts: Sequence[str]) -> None:
        for start in range(0, len(texts), size):
            score(texts[start : start + size])

    return round(1e6 * size / rate(in_calls, posts[: CALLS * size]))


def scorer(model: Classifier) -> Score:
    """Like the peers, it is given texts."""
    return lambda texts: model.judge(list(map(Post, texts)))


def rate(score: Score, posts: Sequence[str]) -> float:
    began = time.process_time()
    score(posts)
    return len(posts) / (time.process_time() - began)
