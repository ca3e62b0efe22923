"""The whole worker on each starter: speed, memory and latency, measured as in `throughput`."""

import random
from collections.abc import Iterable

import numpy as np
from profanity_check import predict_prob

from benchmarks.measuring_sets import ordinary_tweets
from benchmarks.services import tweets
from benchmarks.throughput import ConsumerSetup, Message, compare_speeds, ours, print_latencies
from harness.platform import real_services

POSTS, ROUGH_SHARE = 60_000, 0.05
STARTERS = ("starter-fast", "starter")


def english_stream() -> list[Message]:
    """Ordinary tweets, drawn again and again, and SOSNet's mostly abusive ones among them."""
    ordinary = [text for half in ("develop", "report") for text in ordinary_tweets(half)["en"]]
    rough, draw = [post.text for post in tweets()], random.Random(0)
    pools = draw.choices([rough, ordinary], [ROUGH_SHARE, 1 - ROUGH_SHARE], k=POSTS)
    return _messages(map(draw.choice, pools))


def _messages(texts: Iterable[str]) -> list[Message]:
    return [{"id": str(number), "text": text} for number, text in enumerate(texts)]


def main() -> None:
    english, workers = english_stream(), {name: ours(name) for name in STARTERS}
    cut = np.quantile(predict_prob([post["text"] for post in english]), 1 - ROUGH_SHARE)
    rival = {"bare loop, alt-profanity-check": ConsumerSetup(["profanity-check", cut], rival=True)}
    others = ordinary_tweets("report")
    del others["en"]
    foreign = _messages(text for texts in others.values() for text in texts)
    with real_services() as addresses:
        print(f"## {POSTS:,} English tweets")
        compare_speeds(addresses, workers | rival, english)
        print(f"\n## {len(foreign):,} tweets in other languages, which all go on")
        compare_speeds(addresses, {"starter": workers["starter"]}, foreign)
        print_latencies(addresses, workers, english)


if __name__ == "__main__":
    main()
