"""How large does the incident state grow for a target who is insulted by a million people?"""

import time

from harness.platform import fresh_settings, real_services
from upstander.measuring.incidents.records import PostRecord, Subject
from upstander.scoring.registry.redis_client import open_redis
from upstander.streamer.incidents.store import IncidentStore

POSTS, DAYS, BATCH = 1_000_000, 10, 2_000


def main() -> None:
    with real_services() as addresses:
        settings = fresh_settings(addresses)
        redis, target, now = open_redis(settings), Subject("celebrity"), time.time()
        store = IncidentStore.of_flags(redis, settings)
        print("| posts | keys | MB | CPU-seconds so far |\n|---|---|---|---|")
        for start in range(0, POSTS, BATCH):
            numbers = range(start, start + BATCH)
            store.add(
                [
                    (
                        target,
                        PostRecord(n * DAYS * 86_400 / POSTS, f"p{n}", f"{n:032}", f"u{n}", now),
                    )
                    for n in numbers
                ]
            )
            if outgoing := store.outgoing():
                store.confirm(outgoing)
            if numbers.stop % 250_000 == 0:
                keys = list(redis.scan_iter(f"{settings.prefix}:*", 10_000))
                size = sum(map(redis.memory_usage, keys)) / 2**20
                spent = time.process_time()
                print(
                    f"| {numbers.stop:,} | {len(keys):,} | {size:.1f} | {spent:.0f} |", flush=True
                )


if __name__ == "__main__":
    main()
