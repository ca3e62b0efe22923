"""Posts scored for each CPU-second, beside the peers: `python -m benchmarks.scoring_speed`."""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from benchmarks import CORPORA, peers
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.cleaning.speller import speller_for
from upstander.terminal import out

ROUNDS = 7
BERT_SAMPLE = 320


def rate(score: Callable[[Sequence[str]], object], posts: Sequence[str]) -> float:
    """One call with every post, which suits the peers best."""
    began = time.process_time()
    score(posts)
    return len(posts) / (time.process_time() - began)


def main() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
    file = CORPORA / "sosnet/cyberbullying_tweets.csv"
    posts = pd.read_csv(file, keep_default_na=False).tweet_text.tolist()
    bundle, fasttext = load_starter(), peers.trained_fasttext()

    rates: dict[str, list[float]] = {}
    for _ in range(ROUNDS):  # in turns, so that a busy moment falls on all alike
        speller_for.cache_clear()
        scorer = Classifier(bundle)
        for name, score in {
            "starter, cold cache, with evidence": scorer.judge,
            "starter, warm cache, with evidence": scorer.judge,
            "alt-profanity-check": peers.alt_profanity_check,
            "fastText": fasttext,
        }.items():
            rates.setdefault(name, []).append(rate(score, posts))
    sample = sorted(random.Random(0).sample(posts, BERT_SAMPLE), key=len)  # so it pads little
    for precision in (torch.float32, torch.bfloat16):
        toxic_bert = partial(peers.toxic_bert_uncached, precision=precision)
        toxic_bert(["load it"])
        rates[f"toxic-bert, {precision}, on {BERT_SAMPLE} posts"] = [rate(toxic_bert, sample)]

    medians = pd.Series({name: statistics.median(own) for name, own in rates.items()})
    flagged = scorer.judge(posts).flagged.mean()
    out.print(
        f"\nSpeed on SOSNet's {len(posts):,} tweets, of which the starter flags {flagged:.0%}"
    )
    table = {
        "posts per CPU-second": medians.map("{:,.0f}".format),
        "cold starter is x": (medians.iloc[0] / medians).map("{:,.2f}".format),
    }
    out.print(pd.DataFrame(table).to_string())


if __name__ == "__main__":
    main()
