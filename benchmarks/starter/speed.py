"""Posts scored for each CPU-second, with evidence, beside the peers in the same run."""

import random
import time
from collections.abc import Callable, Sequence

import pandas as pd

from benchmarks.measuring_sets import Half, ordinary_tweets
from benchmarks.starter import peers, show
from starter.data.files import read
from upstander.scoring.classifier import Classifier
from upstander.scoring.cleaning.reader import reader_for

ROUNDS = 3
POSTS, BERT_POSTS = 4000, 192


def measure(starters: dict[str, Classifier], half: Half) -> None:
    tweets = ordinary_tweets(half)
    traffic = {
        "English tweets": tweets.pop("en"),
        "other tweets": [text for own in tweets.values() for text in own],
        "SOSNet": read("sosnet/*.csv").tweet_text.tolist(),
    }
    peers.toxic_bert_uncached(["Load it."])
    rates, shares = {}, {}
    for name, texts in traffic.items():
        posts = random.Random(0).sample(texts, min(POSTS, len(texts)))
        # In turns, so that a busy moment falls on all alike.
        rates[name] = pd.DataFrame(_round(starters, posts, turn) for turn in range(ROUNDS)).median()
        shares[name] = starters["starter"].judge(posts).second_stage.mean()
    table = pd.DataFrame(rates)
    show("Posts for each CPU-second, with a cold cache of words", table.round().astype(int))
    show("As a multiple of toxic-bert's", table / table.loc["toxic-bert"])
    show("The share that goes on to the second stage", pd.Series(shares))


def _round(starters: dict[str, Classifier], posts: list[str], turn: int) -> dict[str, float]:
    rates = {}
    for name, one in starters.items():
        reader_for.cache_clear()
        one.judge(["Build the tables again.", "Y otra vez en español."])
        rates[name] = rate(one.judge, posts)
    sample = random.Random(turn).sample(posts, BERT_POSTS)
    return rates | {
        "alt-profanity-check": rate(peers.alt_profanity_check, posts),
        "toxic-bert": rate(peers.toxic_bert_uncached, sample),
    }


def rate(score: Callable[[Sequence[str]], object], posts: Sequence[str]) -> float:
    began = time.process_time()
    score(posts)
    return len(posts) / (time.process_time() - began)
