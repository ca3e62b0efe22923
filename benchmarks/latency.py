"""From handing a post to a producer until a consumer has its flag. It needs a quiet machine."""

import json
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles

from confluent_kafka import Consumer, TopicPartition

from benchmarks.consumers import STARTERS, ConsumerSetup, ours, send_steadily
from benchmarks.services import fresh_platform
from benchmarks.traffic import Message, tweet_stream
from harness.platform import real_services

RATE, SECONDS = 1_000, 20
TARGETS = {"starter-fast": 20, "starter": 100}  # for the p99, in milliseconds


def latencies(
    addresses: Mapping[str, str], setup: ConsumerSetup, posts: Sequence[Message]
) -> list[float]:
    """Milliseconds, for each flag."""
    with fresh_platform(addresses) as platform, ThreadPoolExecutor() as threads:
        setup.start(platform)
        consumer = Consumer({"bootstrap.servers": addresses["broker"], "group.id": "nobody"})
        consumer.assign([TopicPartition(platform.settings.topic("flags"), n, 0) for n in range(6)])
        consumer.poll(1)
        sending = threads.submit(send_steadily, platform, posts[: RATE * SECONDS], RATE)
        arrived = {}
        while (flag := consumer.poll(2)) is not None or not sending.done() or platform.backlog():
            if flag is not None:
                arrived[json.loads(flag.value())["post_id"]] = time.perf_counter()
        consumer.close()
    sent = sending.result()
    return [1000 * (arrived[post] - sent[post]) for post in arrived.keys() & sent.keys()]


def print_latencies(
    addresses: Mapping[str, str], setups: Mapping[str, ConsumerSetup], posts: Sequence[Message]
) -> None:
    print(f"\n## From post to flag, at {RATE:,} posts a second\n")
    print("| model | flags | p50 ms | p99 ms | target |\n|---|---|---|---|---|")
    for name, setup in setups.items():
        waits = latencies(addresses, setup, posts)
        cuts = quantiles(waits, n=100)
        figures = f"{len(waits):,} | {cuts[49]:.0f} | {cuts[98]:.0f} | {TARGETS.get(name, '')}"
        print(f"| {name} | {figures} |", flush=True)


def main() -> None:
    workers = {name: ours(name) for name in STARTERS}
    with real_services() as addresses:
        print_latencies(addresses, workers, tweet_stream(RATE * SECONDS))


if __name__ == "__main__":
    main()
