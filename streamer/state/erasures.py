"""When each person was forgotten, by the digest of their name."""

from collections.abc import Mapping
from secrets import token_hex
from typing import cast

from redis import Redis
from redis.typing import EncodableT, FieldT

from upstander.measuring.incidents.records import IsForgotten, digest
from upstander.schemas.settings import Settings
from upstander.streamer.state.compare_and_set import Transaction
from upstander.streamer.state.keys import incidents_prefix

_REVISION = "revision"  # a field beside the digests, which changes whenever any of them does


class Erasures:
    """They are few and seldom change, so a process holds them all."""

    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis, self._key = redis, incidents_prefix(settings, 2) + "forgotten"
        self._revision: bytes | None = None
        self._times: dict[str, float] = {}

    def add(self, times: Mapping[str, float]) -> None:
        fields: dict[FieldT, EncodableT] = {_REVISION: token_hex(8)}
        fields.update(times.items())
        self._redis.hset(self._key, mapping=fields)

    def test(self, transaction: Transaction) -> IsForgotten | None:
        """None if nobody was forgotten. The transaction fails if somebody is before it commits."""
        (found,) = transaction.read([self._key], [_REVISION])
        if found.get(_REVISION) != self._revision:
            stored = cast(dict[bytes, bytes], self._redis.hgetall(self._key))
            self._revision = stored.pop(_REVISION.encode(), None)
            self._times = {name.decode(): float(at) for name, at in stored.items()}
        return self._is_forgotten if self._times else None

    def _is_forgotten(self, name: str | None, when: float) -> bool:
        until = self._times.get(digest(name)) if name else None
        return until is not None and when <= until
