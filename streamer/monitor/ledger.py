"""The ledger in Redis: each decision with its verdict, and running sums of them. It has no text.

Under `PREFIX:ledger:1:`, and all with an expiry:

    decision:ID         an `LedgerEntry`
    post:DIGEST         a `PostHistory`, for verdicts that name a post
    sums:WIDTH:START    a hash of the `BandSums`s of the decisions made in that bucket of time
    audits              the audited decisions' ids, by time
"""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from typing import cast

from pydantic import TypeAdapter
from redis import Redis

from upstander.measuring.bands import BandSums
from upstander.measuring.joining import (
    BandKey,
    DecisionRecord,
    LedgerEntry,
    PostHistory,
    VerdictRecord,
)
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.settings import Settings
from upstander.streamer.compare_and_set import Command, JsonValues, commit
from upstander.streamer.monitor import buckets
from upstander.streamer.monitor.buckets import HOUR, Bucket
from upstander.streamer.monitor.messages import MonitorMessages, ReceivedVerdict

MAX_AUDITS_READ = 100_000
_CHUNK_SIZE = 500
_ENTRY, _HISTORY = TypeAdapter(LedgerEntry), TypeAdapter(PostHistory)


def key_prefix(settings: Settings) -> str:
    return f"{settings.prefix}:ledger:1:"


def horizon(settings: Settings) -> float:
    """The age in seconds at which a decision leaves the window."""
    return settings.settle_seconds + settings.window_seconds


class Ledger:
    def __init__(
        self, redis: Redis, settings: Settings, clock: Callable[[], float] = time.time
    ) -> None:
        self._redis, self._clock = redis, clock
        self._prefix, self._horizon = key_prefix(settings), horizon(settings)
        self._settle = settings.settle_seconds
        self._kept = int(self._horizon) + 2 * HOUR  # past the last of a decision's buckets

    def record(self, messages: MonitorMessages) -> None:
        oldest = (self._clock() - self._horizon - HOUR) * 1000
        decisions: list[Flag | Audit] = [*messages.flags, *messages.audits]
        decided = [
            (decision.id, _digest(decision.post_id), record)
            for decision in decisions
            if (record := DecisionRecord.of(decision)).time >= oldest
        ]
        reviewed = [one for one in messages.verdicts if not 0 <= one.record.time < oldest]
        for start in range(0, max(len(decided), len(reviewed)), _CHUNK_SIZE):
            part = slice(start, start + _CHUNK_SIZE)
            while not self._attempt(decided[part], reviewed[part]):
                pass  # another monitor wrote first

    def window(self, *, settled: bool = True) -> range:
        """The seconds that the estimates cover; unless `settled`, up to the present too."""
        now = self._clock()
        until = buckets.edge(now - self._settle, now) if settled else int(now // HOUR + 2) * HOUR
        return range(buckets.edge(now - self._horizon, now), until)

    def totals(self, window: range) -> dict[BandKey, BandSums]:
        with self._redis.pipeline() as together:
            for bucket in buckets.covering(window.start, window.stop):
                together.hgetall(self._sums_key(bucket))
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

    def entries(self, ids: Iterable[str]) -> dict[str, LedgerEntry]:
        return self._entries().load(ids)

    def audits(self, window: range) -> Iterator[LedgerEntry]:
        """The window's audits, up to the latest `MAX_AUDITS_READ`."""
        ids = self._redis.zrevrangebyscore(
            self._prefix + "audits", f"({window.stop}", window.start, 0, MAX_AUDITS_READ
        )
        names = [name.decode() for name in cast(list[bytes], ids)]
        for start in range(0, len(names), _CHUNK_SIZE):
            yield from self.entries(names[start : start + _CHUNK_SIZE]).values()

    def _attempt(
        self, decided: list[tuple[str, str, DecisionRecord]], reviewed: list[ReceivedVerdict]
    ) -> bool:
        by_id = [(message.id, verdict) for message, verdict in reviewed if message.id]
        by_post = [(_digest(one.post_id or ""), verdict) for one, verdict in reviewed if not one.id]

        posts = JsonValues(self._redis, self._prefix + "post:", _HISTORY, PostHistory())
        histories = posts.load([*(post for _, post, _ in decided), *(post for post, _ in by_post)])
        for name, post, record in decided:
            histories[post] = histories[post].with_version(record.time, name)
        for post, verdict in by_post:
            histories[post] = histories[post].with_verdict(verdict)
        assigned: dict[str, VerdictRecord | None] = {}
        for history in histories.values():
            assigned |= history.assignments() if history.verdicts else {}

        decisions = self._entries()
        entries = decisions.load([*(name for name, _, _ in decided), *dict(by_id), *assigned])
        for name, _, record in decided:
            entries[name] = entries[name].with_decision(record)
        for name, verdict in by_id:
            entries[name] = entries[name].with_verdict(verdict)
        for name, latest in assigned.items():
            entries[name] = entries[name]._replace(by_post=latest)

        changes = {name: (decisions.before[name], entries[name]) for name in decisions.changed()}
        commands = [*self._update_sums(changes.values()), *self._index(changes)]
        return commit(self._redis, [*posts.updates(), *decisions.updates()], self._kept, commands)

    def _update_sums(self, changes: Iterable[tuple[LedgerEntry, LedgerEntry]]) -> Iterator[Command]:
        """The commands that subtract each entry's old sums and add its new ones."""
        by_second: dict[int, Counter[tuple[BandKey, BandSums]]] = defaultdict(Counter)
        for before, after in changes:
            if before.decision:
                by_second[before.decision.time // 1000].subtract(before.band_sums())
            if after.decision:
                by_second[after.decision.time // 1000].update(after.band_sums())
        now = self._clock()
        steps: dict[Bucket, Counter[tuple[BandKey, str]]] = defaultdict(Counter)
        for second, counts in by_second.items():
            step: Counter[tuple[BandKey, str]] = Counter()
            for (band_key, sums), count in counts.items():
                for name, value in zip(BandSums._fields, sums, strict=True):
                    if value:
                        step[band_key, name] += count * value
            for bucket in buckets.holding(second):
                if bucket.seconds_left(now, self._horizon) > 0:
                    steps[bucket].update(step)
        for bucket, step in steps.items():
            key = self._sums_key(bucket)
            for (band_key, name), amount in step.items():
                if amount:
                    yield (
                        "HINCRBY",
                        key,
                        json.dumps([*band_key, name], separators=(",", ":")),
                        amount,
                    )
            yield "EXPIRE", key, bucket.seconds_left(now, self._horizon)

    def _index(self, changes: Mapping[str, tuple[LedgerEntry, LedgerEntry]]) -> Iterator[Command]:
        key = self._prefix + "audits"
        for name, (before, after) in changes.items():
            if after.decision and after.decision.audit_chance:
                yield "ZADD", key, after.decision.time // 1000, name
            elif before.decision and before.decision.audit_chance:
                yield "ZREM", key, name
        yield "ZREMRANGEBYSCORE", key, "-inf", int(self._clock()) - self._kept
        yield "EXPIRE", key, self._kept

    def _entries(self) -> JsonValues[LedgerEntry]:
        return JsonValues(self._redis, self._prefix + "decision:", _ENTRY, LedgerEntry())

    def _sums_key(self, bucket: Bucket) -> str:
        return f"{self._prefix}sums:{bucket.width}:{bucket.start}"


def _digest(post_id: str) -> str:
    """Post ids are hashed, because they can contain users' names."""
    return sha256(post_id.encode()).hexdigest()[:24]
