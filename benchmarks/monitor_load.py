"""What a flag with an author and a target costs the monitor and Redis, on three kinds of week."""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import psutil
from upstander.streamer.monitor.queries import backlog, current_estimates, estimates_by

from benchmarks.services import fresh_platform
from harness.platform import Platform, eventually, real_services
from harness.services.redis import run_redis
from upstander.registry.redis_client import open_redis

TARGET_SPEED, TARGET_BYTES = 25_000, 400
CLASSES = ("insult", "threat", "identity_attack", "sexual_harassment", "profanity", "self_harm")
# Each gives a flag's target as a number, from a random number and the number of flags.
WEEKS: dict[str, Callable[[float, int], int]] = {
    "scattered": lambda chance, flags: int(chance * flags / 2),  # about two flags a target
    "all-different": lambda chance, flags: int(chance * 1e8),
    "skewed": lambda chance, flags: int((10 * flags) ** chance),  # Zipf: 5% go to one person
}


def flag(draw: random.Random, at: float, target: int) -> dict:
    """As a worker writes it for a tweet."""
    scores = {name: draw.random() ** 8 * 0.55 for name in CLASSES}
    scores["insult"] = draw.uniform(0.5, 1)
    classes = [name for name in CLASSES if scores[name] >= 0.5]
    return {
        "format": 1,
        "id": f"{draw.getrandbits(128):032x}",
        "post_id": str(draw.getrandbits(60)),
        "source": "posts",
        "community": f"group-{draw.randrange(1_000)}",
        "author": f"user{draw.randrange(10**6):08}",
        "target": f"user{target:08}",
        "other_targets": [],
        "thread": None,
        "model": "8e76c52d5f6d",
        "score": scores["insult"],
        "scores": scores,
        "thresholds": dict.fromkeys(CLASSES, 0.5),
        "classes": classes,
        "created_at": datetime.fromtimestamp(int(at), UTC).isoformat(),
        "decided_at": datetime.fromtimestamp(at, UTC).isoformat(),
        "language": "en",
        "unreadable": False,
        "chance": 0.01,
        "text": "nobody asked for your opinion, you complete idiot, so go away and stay away",
        "features": {},
        "audited": draw.random() < 0.01,
        "evidence": [{"start": 44, "end": 49, "class": name} for name in classes],
    }


def week_of_flags(week: str, count: int, seed: int = 0) -> list[dict]:
    draw, start = random.Random(seed), time.time() - 594_000
    targets = (WEEKS[week](draw.random(), count) for _ in range(count))
    return [flag(draw, start + 590_000 * n / count, one) for n, one in enumerate(targets)]


@contextmanager
def own_redis(addresses: dict[str, str]) -> Iterator[Platform]:
    """A platform with a Redis to itself, so that all of that server's memory and time are ours."""
    with run_redis(["--appendonly", "no"]) as redis:  # noqa: SIM117
        with fresh_platform(addresses | {"redis": redis.url}) as platform:
            yield platform


def usage(platform: Platform, process: psutil.Process) -> tuple[float, float, int]:
    """The process's CPU-seconds, Redis's, and the bytes of Redis's data."""
    info = open_redis(platform.settings).info()
    data = info["used_memory"] - info["mem_clients_normal"]
    return sum(process.cpu_times()[:2]), info["used_cpu_user"] + info["used_cpu_sys"], data


def measure(platform: Platform, week: str, count: int) -> str:
    """The audited 1% of the flags also come as audits, and get verdicts."""
    settings, flags = platform.settings, week_of_flags(week, count)
    audits = [one | {"flagged": True} for one in flags if one["audited"]]
    verdicts = [{"id": one["id"], "classes": ["insult"] * (one["score"] > 0.6)} for one in audits]
    encoded = [json.dumps(one).encode() for one in flags]
    process = psutil.Process(platform.start("monitor").pid)
    before = usage(platform, process)
    for name, messages in (("flags", encoded), ("audits", audits), ("verdicts", verdicts)):
        platform.send(messages, settings.topic(name))
    eventually(lambda: time.sleep(0.5) or backlog(settings) == 0, timeout=900)
    ours, theirs, size = (b - a for a, b in zip(before, usage(platform, process), strict=True))

    started = time.process_time()
    counts = current_estimates(settings)["all"].counts
    assert (counts.flags, counts.verdicts) == (count, len(verdicts))
    overall = time.process_time()
    estimates_by(settings, "community")
    grouped = time.process_time()
    return (
        f"| {week} | {count / ours:,.0f} | {ours / count * 1e6:.0f} | {theirs / count * 1e6:.0f} "
        f"| {size / count:,.0f} | {len(platform.read('incidents')):,} "
        f"| {process.memory_info().rss / 1e6:.0f} | {overall - started:.2f} "
        f"| {grouped - overall:.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flags", type=int, default=100_000)
    parser.add_argument("--week", choices=WEEKS, action="append")
    options = parser.parse_args()
    print(
        f"| targets | flags a CPU-second (target {TARGET_SPEED:,}) | monitor, µs a flag "
        f"| Redis, µs a flag | Redis, bytes a flag (target {TARGET_BYTES}) | incident messages "
        f"| monitor, MB | estimates, s | by community, s |\n{'|---' * 9}|"
    )
    with real_services() as addresses:
        for week in options.week or WEEKS:
            with own_redis(addresses) as platform:
                print(measure(platform, week, options.flags), flush=True)


if __name__ == "__main__":
    main()
