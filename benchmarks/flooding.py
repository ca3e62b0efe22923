"""What a post costs the flooding agent and Redis, in chat rooms and among replies."""

import argparse
import json
import random
import time
from collections.abc import Callable

import psutil

from benchmarks.monitor_load import own_redis, usage
from harness.platform import Platform, eventually, real_services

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


def measure(platform: Platform, kind: str, count: int) -> str:
    messages, process = posts(kind, count), psutil.Process(platform.start("flooding").pid)
    before = usage(platform, process)
    platform.send(messages)
    eventually(lambda: time.sleep(0.5) or platform.backlog("flooding") == 0, timeout=900)
    ours, theirs, size = (b - a for a, b in zip(before, usage(platform, process), strict=True))
    sent = platform.read("incidents")
    return (
        f"| {kind} | {count / ours:,.0f} | {ours / count * 1e6:.0f} | {theirs / count * 1e6:.0f} "
        f"| {size / count:,.0f} | {len(sent):,} | {len({one['id'] for one in sent}):,} "
        f"| {process.memory_info().rss / 1e6:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=100_000)
    count = parser.parse_args().posts
    print(
        "| posts | posts a CPU-second | agent, µs a post | Redis, µs a post | Redis, bytes a post "
        f"| incident messages | incidents | agent, MB |\n{'|---' * 8}|"
    )
    with real_services() as addresses:
        for kind in PLATFORMS:
            with own_redis(addresses) as platform:
                print(measure(platform, kind, count), flush=True)


if __name__ == "__main__":
    main()
