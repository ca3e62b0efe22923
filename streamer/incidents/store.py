"""The incident state in Redis. It holds names and ids, and no text.

Under `PREFIX:incidents:1:`, where RULES is `flags` or `flooding`:

    RULES:dossier:KEY    a `SubjectState`; it expires
    RULES:lead:DIGEST    a `VerdictLink`, by a flag's id or a post's; it expires
    RULES:outgoing       changed incidents that Kafka has not yet confirmed
    RULES:recent         the keys of the subjects with incidents, by their latest change
    forgotten:DIGEST     when a person was forgotten
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Self, TypeVar, cast

from redis import Redis

from upstander.measuring.incidents.records import (
    FLAG_RETENTION,
    PostRecord,
    Subject,
    flooding_retention,
)
from upstander.measuring.incidents.rules import flag_rules, flooding_rule
from upstander.measuring.joining import VerdictRecord
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.streamer.incidents.transaction import IncidentStoreConfig, IncidentTransaction

T = TypeVar("T")

_CHUNK_SIZE = 2_000


def key_prefix(settings: Settings) -> str:
    return f"{settings.prefix}:incidents:1:"


def forgotten_prefix(settings: Settings) -> str:
    return f"{key_prefix(settings)}forgotten:"


class IncidentStore(IncidentStoreConfig):
    """Each change is one compare-and-set, tried again if another process wrote first."""

    @classmethod
    def of_flags(cls, redis: Redis, settings: Settings) -> Self:
        prefixes = f"{key_prefix(settings)}flags:", forgotten_prefix(settings)
        rules = flag_rules(settings)
        return cls(redis, settings, *prefixes, rules, FLAG_RETENTION, takes_verdicts=True)

    @classmethod
    def of_flooding(cls, redis: Redis, settings: Settings) -> Self:
        prefixes = f"{key_prefix(settings)}flooding:", forgotten_prefix(settings)
        rules, retention = [flooding_rule(settings)], flooding_retention(settings)
        return cls(redis, settings, *prefixes, rules, retention, takes_verdicts=False)

    def add(self, new_posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        self._change_in_chunks(IncidentTransaction.add, new_posts)

    def exempt(self, posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        self._change_in_chunks(IncidentTransaction.exempt, posts)

    def apply_verdicts(self, verdicts: Sequence[tuple[str, VerdictRecord]]) -> None:
        self._change_in_chunks(IncidentTransaction.apply_verdicts, verdicts)

    def settle(self, post_ids: Sequence[str]) -> None:
        self._change_in_chunks(IncidentTransaction.settle, post_ids)

    def erase_forgotten(self) -> int:
        """Return how many records went. Erasures are rare, so it scans, and has no index."""
        prefix = f"{self.prefix}dossier:"
        keys = (
            key.decode().removeprefix(prefix) for key in self.redis.scan_iter(f"{prefix}*", 1000)
        )
        erased = 0
        while some := list(islice(keys, 100)):
            states = self._change(IncidentTransaction.erase, some).states
            erased += sum(
                len(states.before[k].posts) - len(states.after[k].posts) for k in set(some)
            )
        return erased

    def outgoing(self) -> dict[bytes, bytes]:
        """The messages to deliver, oldest first, each under the name that `confirm` takes."""
        waiting = cast(dict[bytes, bytes], self.redis.hgetall(f"{self.prefix}outgoing"))
        return dict(sorted(waiting.items()))

    def confirm(self, names: Iterable[bytes]) -> None:
        self.redis.hdel(f"{self.prefix}outgoing", *names)

    def open_incidents(self, subjects: int) -> list[Incident]:
        """The open incidents of this many subjects, those that changed most recently."""
        keys = cast(list[bytes], self.redis.zrevrange(f"{self.prefix}recent", 0, subjects - 1))
        found = IncidentTransaction(self).states.load(key.decode() for key in keys).values()
        return [one for state in found for one in state.incidents if one.status == "open"]

    def _change_in_chunks(
        self, step: Callable[[IncidentTransaction, Sequence[T]], None], items: Sequence[T]
    ) -> None:
        for start in range(0, len(items), _CHUNK_SIZE):
            self._change(step, items[start : start + _CHUNK_SIZE])

    def _change(
        self, step: Callable[[IncidentTransaction, Sequence[T]], None], items: Sequence[T]
    ) -> IncidentTransaction:
        while True:
            attempt = IncidentTransaction(self)
            step(attempt, items)
            if attempt.commit():
                return attempt
