"""The ledger in Redis: each decision with its verdict, and running sums. It has no text."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import cast

from redis import Redis

from upstander.measuring.bands import BandSums
from upstander.measuring.incidents.records import PostRecord, Subject, decision_key
from upstander.measuring.joining import BandKey, LedgerEntry
from upstander.measuring.settling import Refusal
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.settings import Settings
from upstander.streamer.monitor import buckets, sums
from upstander.streamer.monitor.buckets import HOUR
from upstander.streamer.monitor.messages import MonitorMessages
from upstander.streamer.monitor.transaction import LedgerTransaction
from upstander.streamer.state.compare_and_set import Transaction
from upstander.streamer.state.entries import Entries
from upstander.streamer.state.keys import current_generation, horizon, ledger_prefix

MAX_AUDITS_READ = 100_000
_CHUNK_SIZE = 500


class Ledger:
    def __init__(
        self, redis: Redis, settings: Settings, clock: Callable[[], float] = time.time
    ) -> None:
        self._redis, self._settings, self._clock = redis, settings, clock

    def record(
        self, messages: MonitorMessages, aimed: Iterable[tuple[Subject, PostRecord]] = ()
    ) -> set[str]:
        """Take in a batch, and note the subjects that its flags are aimed at.

        Return the keys of the decisions whose subjects may have a verdict to follow.
        """
        decisions: list[Flag | Audit] = [*messages.flags, *messages.audits]
        subjects: dict[str, tuple[str, ...]] = {}
        for subject, flag in aimed:
            if (key := subject.key) not in (known := subjects.get(flag.id, ())):
                subjects[flag.id] = (*known, key)
        named: set[str] = set()
        for start in range(0, max(len(decisions), len(messages.verdicts)), _CHUNK_SIZE):
            part = slice(start, start + _CHUNK_SIZE)
            while True:  # until no other monitor has written first
                attempt = LedgerTransaction(self._redis, self._settings, self._clock())
                named |= attempt.add(decisions[part], messages.verdicts[part], subjects)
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
        keys = {name: decision_key(name) for name in ids}
        found = self._entries().load(keys.values())
        return {name: found[key] for name, key in keys.items()}

    def audits(self, window: range) -> Iterator[LedgerEntry]:
        """The window's audits, up to the latest `MAX_AUDITS_READ`."""
        found = self._redis.zrevrangebyscore(
            self._prefix() + "audits", f"({window.stop}", window.start, 0, MAX_AUDITS_READ
        )
        keys = list(map(bytes.decode, cast(list[bytes], found)))
        for start in range(0, len(keys), _CHUNK_SIZE):
            yield from self._entries().load(keys[start : start + _CHUNK_SIZE]).values()

    def decisions(self, window: range) -> Iterator[LedgerEntry]:
        """All of the window's decisions. This scans Redis, so it is not for every refresh."""
        entries = self._entries().every()
        return (one for one in entries if one.decision and one.decision.time // 1000 in window)

    def _entries(self) -> Entries:
        return Entries(Transaction(self._redis), self._settings, self._clock())

    def _prefix(self) -> str:
        generation = current_generation(self._redis, self._settings)
        return ledger_prefix(self._settings, generation=generation)
