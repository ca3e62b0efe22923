"""The casebook's state in Redis. It holds names and ids, and no text.

Under `PREFIX:incidents:1:`, where SHELF is `flags` or `flooding`:

    SHELF:dossier:KEY    a `Dossier`; it expires
    SHELF:lead:DIGEST    a `Lead`, by a flag's id or a post's; it expires
    SHELF:outgoing       changed incidents that Kafka has not yet confirmed
    SHELF:recent         the keys of the dossiers with incidents, by their latest change
    forgotten:DIGEST     when a person was forgotten
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Self, TypeVar, cast

from redis import Redis

from upstander.measuring.incidents.rules import flag_rules, flooding_rule
from upstander.measuring.incidents.sightings import (
    FLAG_MEMORY,
    Sighting,
    Subject,
    flooding_memory,
)
from upstander.measuring.joining import Ruling
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.schemas.verdict import Verdict
from upstander.streamer.incidents.round import Round, Shelf

T = TypeVar("T")

_AT_ONCE = 2_000


def key_prefix(settings: Settings) -> str:
    return f"{settings.prefix}:incidents:1:"


def forgotten_prefix(settings: Settings) -> str:
    return f"{key_prefix(settings)}forgotten:"


class Archive(Shelf):
    """Each change is one compare-and-set, tried again if another process wrote first."""

    @classmethod
    def of_flags(cls, redis: Redis, settings: Settings) -> Self:
        prefixes = f"{key_prefix(settings)}flags:", forgotten_prefix(settings)
        return cls(redis, *prefixes, flag_rules(settings), FLAG_MEMORY, takes_verdicts=True)

    @classmethod
    def of_flooding(cls, redis: Redis, settings: Settings) -> Self:
        prefixes = f"{key_prefix(settings)}flooding:", forgotten_prefix(settings)
        rules, memory = [flooding_rule(settings)], flooding_memory(settings)
        return cls(redis, *prefixes, rules, memory, takes_verdicts=False)

    def add(self, arrivals: Sequence[tuple[Subject, Sighting]]) -> None:
        for start in range(0, len(arrivals), _AT_ONCE):
            self._change(Round.add, arrivals[start : start + _AT_ONCE])

    def rule(self, verdicts: Sequence[tuple[Verdict, Ruling]]) -> None:
        for start in range(0, len(verdicts), _AT_ONCE):
            self._change(Round.rule, verdicts[start : start + _AT_ONCE])

    def strike_the_forgotten(self) -> None:
        """Go through every dossier. It is rare, so no index of who is in which is kept."""
        prefix = f"{self.prefix}dossier:"
        keys = (
            key.decode().removeprefix(prefix) for key in self.redis.scan_iter(f"{prefix}*", 1000)
        )
        while some := list(islice(keys, 100)):
            self._change(Round.strike, some)

    def outgoing(self) -> dict[bytes, bytes]:
        """The messages to deliver, oldest first, each under the name that `confirm` takes."""
        waiting = cast(dict[bytes, bytes], self.redis.hgetall(f"{self.prefix}outgoing"))
        return dict(sorted(waiting.items()))

    def confirm(self, names: Iterable[bytes]) -> None:
        self.redis.hdel(f"{self.prefix}outgoing", *names)

    def open_incidents(self, dossiers: int) -> list[Incident]:
        """Those in the dossiers that changed last."""
        keys = cast(list[bytes], self.redis.zrevrange(f"{self.prefix}recent", 0, dossiers - 1))
        found = Round(self).dossiers.load(key.decode() for key in keys).values()
        return [one for dossier in found for one in dossier.incidents if one.status == "open"]

    def _change(self, step: Callable[[Round, Sequence[T]], None], items: Sequence[T]) -> None:
        while True:
            attempt = Round(self)
            step(attempt, items)
            if attempt.commit():
                return
