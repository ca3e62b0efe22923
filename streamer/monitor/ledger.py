"""The ledger in Redis: each decision with its verdict, and running sums. It has no text."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import cast

from redis import Redis

from upstander.measuring.bands import BandSums
from upstander.measuring.joining import BandKey, LedgerEntry
from upstander.measuring.settling import Refusal
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.settings import Settings
from upstander.streamer.monitor import buckets, sums
from upstander.streamer.monitor.buckets import HOUR
from upstander.streamer.monitor.keys import generation_prefix, horizon
from upstander.streamer.monitor.messages import MonitorMessages
from upstander.streamer.monitor.transaction import LedgerTransaction, stored_entries

MAX_AUDITS_READ = 100_000
_CHUNK_SIZE = 500


class Ledger:
    def __init__(
        self, redis: Redis, settings: Settings, clock: Callable[[], float] = time.time
    ) -> None:
        self._redis, self._settings, self._clock = redis, settings, clock

    def record(self, messages: MonitorMessages) -> set[str]:
        """Take in a batch, and return those of its post ids that any verdict has named."""
        decisions: list[Flag | Audit] = [*messages.flags, *messages.audits]
        named: set[str] = set()
        for start in range(0, max(len(decisions), len(messages.verdicts)), _CHUNK_SIZE):
            part = slice(start, start + _CHUNK_SIZE)
            while True:  # until no other monitor has written first
                attempt = LedgerTransaction(self._redis, self._settings, self._clock())
                named |= attempt.add(decisions[part], messages.verdicts[part])
                if attempt.commit():
                    break
        return named

    def window(self, *, settled: bool = True) -> range:
        """The seconds that the estimates cover; unless `settled`, up to the present too."""
        now, settle = self._clock(), self._settings.settle_seconds
        until = buckets.edge(now - settle, now) if settled else int(now // HOUR + 2) * HOUR
        return range(buckets.edge(now - horizon(self._settings), now), until)

    def totals(self, window: range) -> dict[BandKey, BandSums]:
        return sums.read(self._redis, self._prefix(), window)

    def refusals(self) -> dict[Refusal, int]:
        """How many of the verdicts given in the window, or since, settle nothing."""
        prefix, since = self._prefix(), self.window().start
        return {
            reason: self._redis.zcount(f"{prefix}refused:{reason}", since, "+inf")
            for reason in Refusal
        }

    def entries(self, ids: Iterable[str]) -> dict[str, LedgerEntry]:
        return stored_entries(self._redis, self._settings, self._prefix()).load(ids)

    def audits(self, window: range) -> Iterator[LedgerEntry]:
        """The window's audits, up to the latest `MAX_AUDITS_READ`."""
        ids = self._redis.zrevrangebyscore(
            self._prefix() + "audits", f"({window.stop}", window.start, 0, MAX_AUDITS_READ
        )
        return self._in_chunks(name.decode() for name in cast(list[bytes], ids))

    def decisions(self, window: range) -> Iterator[LedgerEntry]:
        """All of the window's decisions. This scans Redis, so it is not for every refresh."""
        prefix = self._prefix() + "decision:"
        keys = set(self._redis.scan_iter(f"{prefix}*", 5_000))  # a scan can repeat a key
        entries = self._in_chunks(key.decode().removeprefix(prefix) for key in keys)
        return (one for one in entries if one.decision and one.decision.time // 1000 in window)

    def _in_chunks(self, ids: Iterator[str]) -> Iterator[LedgerEntry]:
        while some := list(islice(ids, _CHUNK_SIZE)):
            yield from self.entries(some).values()

    def _prefix(self) -> str:
        return generation_prefix(self._redis, self._settings)
