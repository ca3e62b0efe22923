"""What one more flag costs for a target who already has 50,000, beside a quiet target."""

import argparse
import gc
import random
import time
from collections.abc import Iterable

from benchmarks.monitor_load import flag
from harness.messages import monitor_messages
from harness.monitoring import MonitorState
from harness.services.redis import run_redis
from upstander.schemas.settings import HOUR, Settings

FLAGS, MORE = 50_000, 200
# How many hours the flags are spread over, and how many authors share them.
CROWDS = {"one attack": (40, 10**6), "ten days": (240, 10**6), "regulars": (240, 5_000)}


def cost(state: MonitorState, batches: Iterable[list[dict]]) -> tuple[float, float, list]:
    """The mean CPU-milliseconds of a batch, here and in Redis, and the incident messages."""
    decoded = [monitor_messages(state.settings, flags) for flags in batches]
    gc.freeze()  # or the collector walks this benchmark's own flags, on our time
    before, started, sent = state.store.redis.info("cpu"), time.process_time(), []
    for messages in decoded:
        state.take_decoded(messages)
        sent += state.send()
    ours, after = time.process_time() - started, state.store.redis.info("cpu")
    theirs = sum(after[name] - before[name] for name in ("used_cpu_user", "used_cpu_sys"))
    return ours / len(decoded) * 1000, theirs / len(decoded) * 1000, sent


def measure(settings: Settings, crowd: str, batch_size: int) -> str:
    (hours, authors), draw = CROWDS[crowd], random.Random(0)
    end = (time.time() // HOUR - 1) * HOUR  # the next hour has room, so each further flag is kept

    def flagged(at: float, target: int = 0) -> dict:
        return flag(draw, at, target) | {"author": f"author{draw.randrange(authors)}"}

    state = MonitorState(settings)
    flags = [flagged(end - hours * HOUR * (1 - n / FLAGS)) for n in range(FLAGS)]
    *_, sent = cost(state, (flags[at : at + batch_size] for at in range(0, FLAGS, batch_size)))
    quiet = cost(state, ([flagged(end + n, target=n + 1)] for n in range(MORE)))
    crowded = cost(state, ([flagged(end + n)] for n in range(MORE - 1)))
    restarted = cost(MonitorState(settings), [[flagged(end + MORE)]])
    return (
        f"| {crowd} | {quiet[0]:.2f} + {quiet[1]:.2f} | {crowded[0]:.2f} + {crowded[1]:.2f} "
        f"| {sum(crowded[:2]) / sum(quiet[:2]):.1f} | {restarted[0]:.0f} + {restarted[1]:.0f} "
        f"| {len(sent):,} | {len({one.id for one in sent}):,} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=50, help="Of the first 50,000 flags.")
    parser.add_argument("--crowd", choices=CROWDS, action="append")
    options = parser.parse_args()
    print(
        "CPU-milliseconds for one more flag, in the monitor + in Redis.\n\n"
        "| crowd | quiet target | crowded target | ratio (target 1) | the first after a restart "
        f"| messages on the way | incidents |\n{'|---' * 7}|"
    )
    for crowd in options.crowd or CROWDS:
        with run_redis(["--appendonly", "no"]) as redis:
            print(measure(Settings(redis=redis.url), crowd, options.batch_size), flush=True)


if __name__ == "__main__":
    main()
