"""The whole worker on real Kafka: posts per CPU-second beside its rivals, latency and memory.

Each consumer is a fresh process, which is held still while the posts are sent, and is charged all
the CPU time of all its threads from then until it has committed the last one. Start-up is left
out, and caches are cold. Rounds take turns, and the median is given.
"""

import json
import os
import random
import re
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles
from typing import Any, NamedTuple

import psutil
from confluent_kafka import Consumer, TopicPartition

from benchmarks.services import fresh_platform, sosnet_model, tweets
from harness.platform import Platform, as_bytes, real_services
from upstander.streamer.services.apps import AppProcess

ROUNDS = int(os.environ.get("ROUNDS", "3"))
LATENCY_RATE, LATENCY_SECONDS = 1_000, 20

Message = dict[str, Any]


@dataclass(frozen=True)
class ConsumerSetup:
    arguments: Sequence[object]
    rival: bool = False

    def start(self, platform: Platform) -> AppProcess:
        """Return once it has handled a first post in each partition."""
        os.environ["RIVAL_FOLDER"] = str(platform.folder)
        program = ("-m", "benchmarks.rivals" if self.rival else "upstander")
        child = platform.start(
            *self.arguments, program=program, wait=False, session_timeout_seconds=45
        )
        platform.send({"id": f"first {n}", "text": "hello there"} for n in range(6))
        platform.drain()
        return child


class Run(NamedTuple):
    speed: float
    flagged: float
    megabytes: float


def ours(model: object) -> ConsumerSetup:
    return ConsumerSetup(["worker", "--model", model])


def measure(addresses: Mapping[str, str], setup: ConsumerSetup, posts: Sequence[Message]) -> Run:
    with fresh_platform(addresses) as platform:
        child = setup.start(platform)
        flags, process = [platform.settings.topic("flags")], psutil.Process(child.pid)
        flagged_before = platform.backlog("nobody", flags)
        process.send_signal(signal.SIGSTOP)
        platform.send(posts)
        before = _cpu_seconds(process)
        process.send_signal(signal.SIGCONT)
        platform.drain(timeout=3_600)
        seconds = _cpu_seconds(process) - before
        flagged = (platform.backlog("nobody", flags) - flagged_before) / len(posts)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return Run(len(posts) / seconds, flagged, int(peak[1]) / 1024)


def _cpu_seconds(process: psutil.Process) -> float:
    """To the nanosecond: the raw loop is done within a few of the clock's usual ticks."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def compare_speeds(
    addresses: Mapping[str, str], setups: Mapping[str, ConsumerSetup], posts: Sequence[Message]
) -> dict[str, float]:
    runs: dict[str, list[Run]] = {name: [] for name in setups}
    for _ in range(ROUNDS):
        for name, setup in setups.items():
            runs[name].append(measure(addresses, setup, posts))
    print("\n| consumer | posts per CPU-second | slowest and fastest round | flagged | peak MB |")
    print("|---|---|---|---|---|")
    for name, own in runs.items():
        speeds = [run.speed for run in own]
        print(
            f"| {name} | {median(speeds):,.0f} | {min(speeds):,.0f} to {max(speeds):,.0f} "
            f"| {own[0].flagged:.0%} | {max(run.megabytes for run in own):.0f} |",
            flush=True,
        )
    return {name: median(run.speed for run in own) for name, own in runs.items()}


def latencies(
    addresses: Mapping[str, str], setup: ConsumerSetup, posts: Sequence[Message]
) -> list[float]:
    """Milliseconds from handing a post to a producer until a consumer has its flag."""
    with fresh_platform(addresses) as platform:
        setup.start(platform)
        consumer = Consumer({"bootstrap.servers": addresses["broker"], "group.id": "nobody"})
        consumer.assign([TopicPartition(platform.settings.topic("flags"), n, 0) for n in range(6)])
        producer, sent, waits = platform.producer(**{"linger.ms": 1}), {}, []
        producer.list_topics(platform.posts_topic)
        consumer.poll(1)

        def send() -> None:
            start = time.perf_counter()
            for number, post in enumerate(posts[: LATENCY_RATE * LATENCY_SECONDS]):
                time.sleep(max(0, start + number / LATENCY_RATE - time.perf_counter()))
                sent[post["id"]] = time.perf_counter()
                producer.produce(platform.posts_topic, as_bytes(post), post["id"])
            producer.flush()

        (sender := threading.Thread(target=send)).start()
        while (flag := consumer.poll(3)) is not None or sender.is_alive():
            if flag is not None and (since := sent.get(json.loads(flag.value())["post_id"])):
                waits.append(1000 * (time.perf_counter() - since))
        consumer.close()
    return waits


def print_latencies(
    addresses: Mapping[str, str], setups: Mapping[str, ConsumerSetup], posts: Sequence[Message]
) -> None:
    print(f"\n## From post to flag, at {LATENCY_RATE:,} posts a second\n")
    print("| model | flags | p50 ms | p99 ms |\n|---|---|---|---|")
    for name, setup in setups.items():
        waits = latencies(addresses, setup, posts)
        cuts = quantiles(waits, n=100)
        print(f"| {name} | {len(waits):,} | {cuts[49]:.0f} | {cuts[98]:.0f} |", flush=True)


def main() -> None:
    posts = [{"id": post.id, "text": post.text} for post in tweets()]
    random.Random(0).shuffle(posts)
    linear, mlp = sosnet_model("linear"), sosnet_model("MLP")
    with real_services() as addresses:
        print(f"## SOSNet's {len(posts):,} tweets")
        speeds = compare_speeds(
            addresses,
            {
                "our worker, linear": ours(linear),
                "textbook Faust, its features": ConsumerSetup(["textbook", linear], rival=True),
                "our worker, MLP": ours(mlp),
                "textbook Faust, the MLP's features": ConsumerSetup(["textbook", mlp], rival=True),
                "raw confluent-kafka, no scoring": ConsumerSetup(["raw"], rival=True),
            },
            posts,
        )
        by_linear, its_rival, by_mlp, mlps_rival, _ = speeds.values()
        print(
            f"\nOurs to textbook: {by_linear / its_rival:.1f} and {by_mlp / mlps_rival:.1f} times."
        )
        print_latencies(addresses, {"linear": ours(linear), "MLP": ours(mlp)}, posts)


if __name__ == "__main__":
    main()
