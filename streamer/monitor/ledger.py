"""The ledger in Redis: each decision with its verdict, and running sums of them. It has no text.

Under `PREFIX:ledger:1:`, and all with an expiry:

    decision:ID         an `Entry`
    post:DIGEST         a `History`, for verdicts that name a post
    sums:WIDTH:START    a hash of the `Tally`s of the decisions made in that bucket of time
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

from upstander.measuring.bands import Tally
from upstander.measuring.joining import Cell, Entry, History, Ruling, Sighting
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.settings import Settings
from upstander.streamer.monitor import buckets
from upstander.streamer.monitor.buckets import HOUR, Bucket
from upstander.streamer.monitor.documents import Command, Documents, commit
from upstander.streamer.monitor.news import Given, News

MOST_AUDITS_READ = 100_000
_AT_ONCE = 500
_ENTRY, _HISTORY = TypeAdapter(Entry), TypeAdapter(History)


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

    def record(self, news: News) -> None:
        oldest = (self._clock() - self._horizon - HOUR) * 1000
        decisions: list[Flag | Audit] = [*news.flags, *news.audits]
        seen = [
            (decision.id, _digest(decision.post_id), sighting)
            for decision in decisions
            if (sighting := Sighting.of(decision)).time >= oldest
        ]
        given = [one for one in news.verdicts if not 0 <= one.ruling.time < oldest]
        for start in range(0, max(len(seen), len(given)), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            while not self._attempt(seen[part], given[part]):
                pass  # another monitor wrote first

    def window(self, *, settled: bool = True) -> range:
        """The seconds that the estimates cover; unless `settled`, up to the present too."""
        now = self._clock()
        until = buckets.edge(now - self._settle, now) if settled else int(now // HOUR + 2) * HOUR
        return range(buckets.edge(now - self._horizon, now), until)

    def totals(self, window: range) -> dict[Cell, Tally]:
        with self._redis.pipeline() as together:
            for bucket in buckets.covering(window.start, window.stop):
                together.hgetall(self._sums_key(bucket))
            stored = together.execute()
        sums: Counter[bytes] = Counter()
        for fields in stored:
            sums.update({field: int(value) for field, value in fields.items()})
        parts: dict[Cell, dict[str, int]] = defaultdict(dict)
        for field, value in sums.items():
            model, class_, band, name = json.loads(field)
            parts[Cell(model, class_, band)][name] = value
        tallies = {cell: Tally(**values) for cell, values in parts.items()}
        # Once the window is made longer, a late verdict can outlive the sums of its decision.
        return {cell: tally for cell, tally in tallies.items() if tally.is_whole}

    def entries(self, ids: Iterable[str]) -> dict[str, Entry]:
        return self._entries().load(ids)

    def audits(self, window: range) -> Iterator[Entry]:
        """The window's audits, up to the latest `MOST_AUDITS_READ`."""
        ids = self._redis.zrevrangebyscore(
            self._prefix + "audits", f"({window.stop}", window.start, 0, MOST_AUDITS_READ
        )
        names = [name.decode() for name in cast(list[bytes], ids)]
        for start in range(0, len(names), _AT_ONCE):
            yield from self.entries(names[start : start + _AT_ONCE]).values()

    def _attempt(self, seen: list[tuple[str, str, Sighting]], given: list[Given]) -> bool:
        by_id = [(verdict.id, ruling) for verdict, ruling in given if verdict.id]
        by_post = [(_digest(one.post_id or ""), ruling) for one, ruling in given if not one.id]

        posts = Documents(self._redis, self._prefix + "post:", _HISTORY, History())
        histories = posts.load([*(post for _, post, _ in seen), *(post for post, _ in by_post)])
        for name, post, sighting in seen:
            histories[post] = histories[post].with_version(sighting.time, name)
        for post, ruling in by_post:
            histories[post] = histories[post].with_ruling(ruling)
        assigned: dict[str, Ruling | None] = {}
        for history in histories.values():
            assigned |= history.assignments() if history.rulings else {}

        decisions = self._entries()
        entries = decisions.load([*(name for name, _, _ in seen), *dict(by_id), *assigned])
        for name, _, sighting in seen:
            entries[name] = entries[name].with_sighting(sighting)
        for name, ruling in by_id:
            entries[name] = entries[name].with_ruling(ruling)
        for name, latest in assigned.items():
            entries[name] = entries[name]._replace(by_post=latest)

        changes = {name: (decisions.before[name], entries[name]) for name in decisions.changed()}
        commands = [*self._sum_up(changes.values()), *self._index(changes)]
        return commit(self._redis, [*posts.swaps(), *decisions.swaps()], self._kept, commands)

    def _sum_up(self, changes: Iterable[tuple[Entry, Entry]]) -> Iterator[Command]:
        """Take each entry out of the sums as it was, and put it in as it is."""
        alike: dict[int, Counter[tuple[Cell, Tally]]] = defaultdict(Counter)
        for before, after in changes:
            if before.sighting:
                alike[before.sighting.time // 1000].subtract(before.tallies())
            if after.sighting:
                alike[after.sighting.time // 1000].update(after.tallies())
        now = self._clock()
        steps: dict[Bucket, Counter[tuple[Cell, str]]] = defaultdict(Counter)
        for second, counts in alike.items():
            step: Counter[tuple[Cell, str]] = Counter()
            for (cell, tally), count in counts.items():
                for name, value in zip(Tally._fields, tally, strict=True):
                    if value:
                        step[cell, name] += count * value
            for bucket in buckets.holding(second):
                if bucket.seconds_left(now, self._horizon) > 0:
                    steps[bucket].update(step)
        for bucket, step in steps.items():
            key = self._sums_key(bucket)
            for (cell, name), amount in step.items():
                if amount:
                    yield "HINCRBY", key, json.dumps([*cell, name], separators=(",", ":")), amount
            yield "EXPIRE", key, bucket.seconds_left(now, self._horizon)

    def _index(self, changes: Mapping[str, tuple[Entry, Entry]]) -> Iterator[Command]:
        key = self._prefix + "audits"
        for name, (before, after) in changes.items():
            if after.sighting and after.sighting.audit_chance:
                yield "ZADD", key, after.sighting.time // 1000, name
            elif before.sighting and before.sighting.audit_chance:
                yield "ZREM", key, name
        yield "ZREMRANGEBYSCORE", key, "-inf", int(self._clock()) - self._kept
        yield "EXPIRE", key, self._kept

    def _entries(self) -> Documents[Entry]:
        return Documents(self._redis, self._prefix + "decision:", _ENTRY, Entry())

    def _sums_key(self, bucket: Bucket) -> str:
        return f"{self._prefix}sums:{bucket.width}:{bucket.start}"


def _digest(post_id: str) -> str:
    """A platform's post ids can hold its users' names."""
    return sha256(post_id.encode()).hexdigest()[:24]
