"""The incident state in Redis. It holds names and ids, and no text."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Self, TypeVar, cast

from redis import Redis

from upstander.measuring.incidents.records import (
    FLAG_RETENTION,
    PostRecord,
    Subject,
    flooding_retention,
)
from upstander.measuring.incidents.rules import flag_rules, flooding_rule
from upstander.schemas.settings import Settings
from upstander.streamer.incidents.transaction import IncidentStoreConfig, IncidentTransaction
from upstander.streamer.state.contention import FairRetry
from upstander.streamer.state.keys import incidents_prefix

T = TypeVar("T")

_CHUNK_SIZE = 1_000


class IncidentStore(IncidentStoreConfig):
    """Each change is one compare-and-set, tried again if another process wrote first."""

    @classmethod
    def of_flags(cls, redis: Redis, settings: Settings) -> Self:
        rules = flag_rules(settings)
        return cls(redis, settings, "flags", rules, FLAG_RETENTION, takes_verdicts=True)

    @classmethod
    def of_flooding(cls, redis: Redis, settings: Settings) -> Self:
        rules, retention = [flooding_rule(settings)], flooding_retention(settings)
        return cls(redis, settings, "flooding", rules, retention, takes_verdicts=False)

    def add(self, new_posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        self._change_in_chunks(IncidentTransaction.add, new_posts)

    def exempt(self, posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        self._change_in_chunks(IncidentTransaction.exempt, posts)

    def settle(self, keys: Sequence[str]) -> None:
        """Follow the verdicts on these decisions, as `Ledger.record` gives them."""
        self._change_in_chunks(IncidentTransaction.settle, keys)

    def send_delayed(self) -> None:
        """Add to `outgoing` those of busy subjects' incidents that have waited long enough."""
        due = cast(list[bytes], self.redis.zrangebyscore(self.delayed_key, "-inf", time.time()))
        self._change_in_chunks(IncidentTransaction.send_delayed, list(map(bytes.decode, due)))

    def erase_forgotten(self) -> int:
        """Return how many records went. Erasures are rare, so it scans, and has no index."""
        parts = self.subjects.every_field(self.redis)
        return sum(self._change(IncidentTransaction.erase, fields).erased for fields in parts)

    def outgoing(self) -> dict[bytes, bytes]:
        """The messages to deliver, oldest first, each under the name that `confirm` takes."""
        waiting = cast(dict[bytes, bytes], self.redis.hgetall(self.outgoing_key))
        return dict(sorted(waiting.items()))

    def has_unsent(self) -> bool:
        return bool(self.redis.exists(self.delayed_key, self.outgoing_key))

    def confirm(self, names: Iterable[bytes]) -> None:
        self.redis.hdel(self.outgoing_key, *names)

    def _change_in_chunks(
        self, step: Callable[[IncidentTransaction, Sequence[T]], None], items: Sequence[T]
    ) -> None:
        for start in range(0, len(items), _CHUNK_SIZE):
            self._change(step, items[start : start + _CHUNK_SIZE])

    def _change(
        self, step: Callable[[IncidentTransaction, Sequence[T]], None], items: Sequence[T]
    ) -> IncidentTransaction:
        def attempt() -> IncidentTransaction | None:
            transaction = IncidentTransaction(self)
            step(transaction, items)
            return transaction if transaction.commit() else None

        return self._retry.until_done(attempt)

    @cached_property
    def _retry(self) -> FairRetry:
        return FairRetry(self.redis, f"{incidents_prefix(self.settings, 2)}{self.name}:lock")
