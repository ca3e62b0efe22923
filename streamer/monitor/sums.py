"""The ledger's running sums: a Redis hash for each bucket of time."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from redis import Redis

from upstander.measuring.bands import BandSums
from upstander.measuring.joining import BandKey, LedgerEntry
from upstander.streamer.compare_and_set import Command
from upstander.streamer.monitor import buckets
from upstander.streamer.monitor.buckets import Bucket


def read(redis: Redis, prefix: str, window: range) -> dict[BandKey, BandSums]:
    with redis.pipeline() as together:
        for bucket in buckets.covering(window.start, window.stop):
            together.hgetall(_key(prefix, bucket))
        stored = together.execute()
    counters: Counter[bytes] = Counter()
    for fields in stored:
        counters.update({field: int(value) for field, value in fields.items()})
    parts: dict[BandKey, dict[str, int]] = defaultdict(dict)
    for field, value in counters.items():
        model, class_, band, name = json.loads(field)
        parts[BandKey(model, class_, band)][name] = value
    band_sums = {band_key: BandSums(**values) for band_key, values in parts.items()}
    # Once the window is made longer, a late verdict can outlive the sums of its decision.
    return {band_key: sums for band_key, sums in band_sums.items() if sums.is_consistent}


def update(
    prefix: str, changes: Iterable[tuple[LedgerEntry, LedgerEntry]], now: float, horizon: float
) -> Iterator[Command]:
    """The commands that subtract each entry's old sums and add its new ones."""
    by_second: dict[int, Counter[tuple[BandKey, BandSums]]] = defaultdict(Counter)
    for before, after in changes:
        if before.decision:
            by_second[before.decision.time // 1000].subtract(before.band_sums())
        if after.decision:
            by_second[after.decision.time // 1000].update(after.band_sums())
    steps: dict[Bucket, Counter[tuple[BandKey, str]]] = defaultdict(Counter)
    for second, counts in by_second.items():
        step: Counter[tuple[BandKey, str]] = Counter()
        for (band_key, sums), count in counts.items():
            for name, value in zip(BandSums._fields, sums, strict=True):
                if value:
                    step[band_key, name] += count * value
        for bucket in buckets.holding(second):
            if bucket.seconds_left(now, horizon) > 0:
                steps[bucket].update(step)
    for bucket, step in steps.items():
        key = _key(prefix, bucket)
        for (band_key, name), amount in step.items():
            if amount:
                yield "HINCRBY", key, json.dumps([*band_key, name], separators=(",", ":")), amount
        yield "EXPIRE", key, bucket.seconds_left(now, horizon)


def _key(prefix: str, bucket: Bucket) -> str:
    return f"{prefix}sums:{bucket.width}:{bucket.start}"
