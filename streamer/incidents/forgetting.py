"""Erasing a person from Redis for good.

Kafka's flags still name them, so each erasure is also written to PREFIX.forgotten, as a digest and
a time. Whoever is about to write incident state first makes sure that Redis knows of them all.
"""

from collections.abc import Iterable, Mapping
from typing import Literal

from pydantic import BaseModel, ValidationError
from redis import Redis

from upstander.measuring.incidents.records import digest
from upstander.schemas.errors import UpstanderError
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.batches import Record
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.state.erasures import Erasures
from upstander.streamer.state.keys import incidents_prefix
from upstander.streamer.state.migration import migrate

_RECHECK_SECONDS = 300  # a flush is seen at once; this is for a Redis restored from a backup


class Erasure(BaseModel):
    format: Literal[1] = 1
    digest: str
    at: float
    # The ids of their audits from release 0.1.0, which name nobody. That release looked for none.
    audits: list[str] | None = None


def erasures_in(records: Iterable[Record]) -> dict[str, Erasure]:
    """Each person's latest erasure, by the digest of their name."""
    erasures = []
    for record in records:
        try:
            erasures += [Erasure.model_validate_json(record.value)] if record.value else []
        except ValidationError:
            raise UpstanderError(
                f"{record.topic} holds a message that this release can't read; upgrade."
            ) from None
    return {one.digest: one for one in sorted(erasures, key=lambda one: one.at)}


def names_any(people: Iterable[str | None], when: float, times: Mapping[str, float]) -> bool:
    """Whether one of these people was forgotten at or after `when`. `times` is by digest."""
    return any(when <= times[key] for one in people if one and (key := digest(one)) in times)


def restore_erasures(redis: Redis, settings: Settings) -> None:
    """Repeat any erasure that Redis has lost, or that was interrupted."""
    if redis.exists(_checked_key(settings)):
        return
    erasures = erasures_in(cluster.read_topics(settings, [settings.topic("forgotten")]))
    times = {name: one.at for name, one in erasures.items()}
    if times and redis.get(_done_key(settings)) != _fingerprint(times):
        erase(redis, settings, times)
        redis.set(_done_key(settings), _fingerprint(times))
    redis.set(_checked_key(settings), "", ex=_RECHECK_SECONDS)


def recheck_erasures(redis: Redis, settings: Settings) -> None:
    """Make the next `restore_erasures` repeat them all, for a Redis that may have lost a few."""
    redis.delete(_checked_key(settings), _done_key(settings))


def erase(redis: Redis, settings: Settings, times: Mapping[str, float]) -> int:
    """Erase these people, by digest, from the incident state. Return how many records went."""
    migrate(redis, settings)
    Erasures(redis, settings).add(times)
    stores = IncidentStore.of_flags(redis, settings), IncidentStore.of_flooding(redis, settings)
    for store in stores:
        for name, message in store.outgoing().items():
            one = Incident.model_validate_json(message)
            if names_any([one.target, *one.authors], one.first_at.timestamp(), times):
                store.confirm([name])
    return sum(store.erase_forgotten() for store in stores)


def _checked_key(settings: Settings) -> str:
    return f"{incidents_prefix(settings, 1)}erasures-checked"


def _done_key(settings: Settings) -> str:
    return f"{incidents_prefix(settings, 1)}erasures-done"


def _fingerprint(times: dict[str, float]) -> bytes:
    return digest(repr(times)).encode()
