"""The ledger's running sums: a Redis hash for each bucket of time."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import compress

from redis import Redis

from upstander.measuring.bands import BandSums
from upstander.measuring.joining import BandKey, LedgerEntry, band_sums_of
from upstander.streamer.monitor import buckets
from upstander.streamer.monitor.buckets import Bucket
from upstander.streamer.state.compare_and_set import Command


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
    prefix: str, old: Iterable[LedgerEntry], new: Iterable[LedgerEntry], now: float, horizon: float
) -> Iterator[Command]:
    """The commands that subtract the old entries' sums and add the new ones'."""
    steps: dict[Bucket, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for sign, entries in ((-1, old), (1, new)):
        for second, together in _by_finest_bucket(entries, now).items():
            kept = [
                steps[one] for one in buckets.holding(second) if one.seconds_left(now, horizon) > 0
            ]
            for band_key, sums in band_sums_of(together):
                for field, value in compress(zip(_fields(band_key), sums, strict=True), sums):
                    for step in kept:
                        step[field] += sign * value
    for bucket, step in steps.items():
        key = _key(prefix, bucket)
        yield from (
            ("HINCRBY", key, field, str(amount)) for field, amount in step.items() if amount
        )
        yield "EXPIRE", key, bucket.seconds_left(now, horizon)


def _by_finest_bucket(entries: Iterable[LedgerEntry], now: float) -> dict[int, list[LedgerEntry]]:
    """By the start of the narrowest bucket that is still kept for each one's time."""
    found, widths = defaultdict(list), buckets.finest_widths(now)
    for entry in entries:
        if entry.decision:
            second = entry.decision.time // 1000
            for since, width in widths:
                if second >= since:
                    found[second - second % width].append(entry)
                    break
    return found


@lru_cache(maxsize=4_096)
def _fields(band_key: BandKey) -> list[str]:
    return [json.dumps([*band_key, name], separators=(",", ":")) for name in BandSums._fields]


def _key(prefix: str, bucket: Bucket) -> str:
    return f"{prefix}sums:{bucket.width}:{bucket.start}"
