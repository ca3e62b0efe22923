"""What a post costs the flooding agent, in chat rooms and among replies."""

import argparse
import json
import random
import time
from collections.abc import Callable
from itertools import product

import psutil

from benchmarks.monitor_load import DATABASES, Deployment, cpu_seconds, deployment
from harness.platform import eventually, real_services

POSTS_A_SECOND = 100
# Each gives whom a post is addressed to.
PLATFORMS: dict[str, Callable[[random.Random], dict[str, str]]] = {
    "chat": lambda draw: {"thread": f"room{int(500 ** draw.random())}"},
    "replies": lambda draw: {"target": f"user{int(10 ** (6 * draw.random())):08}"},
}


def posts(kind: str, count: int) -> list[bytes]:
    """One post in a thousand starts a flood of 25."""
    draw, found = random.Random(0), list[bytes]()
    start = (time.time() - count / POSTS_A_SECOND) // 120 * 120  # the same windows in each run
    while len(found) < count:
        people = {"author": f"user{draw.randrange(10**5):08}", **PLATFORMS[kind](draw)}
        for _ in range(25 if draw.random() < 0.001 else 1):
            post = {"id": str(draw.getrandbits(60)), "text": "see you all there at eight, then?"}
            post["created_at"] = int(start + len(found) / POSTS_A_SECOND)
            found.append(json.dumps(post | people).encode())
    return found[:count]


def measure(running: Deployment, kind: str, count: int) -> str:
    platform, messages = running.platform, posts(kind, count)
    process = psutil.Process(platform.start("flooding").pid)
    before = cpu_seconds(process), running.server_seconds()
    platform.send(messages)
    eventually(lambda: time.sleep(0.5) or platform.backlog("flooding") == 0, timeout=900)
    ours, servers = cpu_seconds(process) - before[0], running.server_seconds() - before[1]
    sent = platform.read("incidents")
    ids = {incident["id"] for incident in sent}
    return (
        f"| {kind} | {count / ours:,.0f} | {count / (ours + servers):,.0f} | {len(sent):,} "
        f"| {len(ids):,} | {process.memory_info().rss / 1e6:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=100_000)
    count = parser.parse_args().posts
    print(
        "| database | posts | posts a CPU-second | with the server's CPU "
        f"| incident messages | incidents | agent, MB |\n{'|---' * 7}|"
    )
    with real_services() as addresses:
        for database, kind in product(DATABASES, PLATFORMS):
            with deployment(addresses, database) as running:
                print(f"| {database}", measure(running, kind, count), flush=True)


if __name__ == "__main__":
    main()
