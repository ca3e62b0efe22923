"""Erasing a person from Redis for good.

Kafka's flags still name them, so each erasure is also written to PREFIX.forgotten, as a digest and
a time. Whoever is about to write incident state first makes sure that Redis knows of them all.
"""

import time
from typing import Literal

from pydantic import BaseModel, ValidationError
from redis import Redis

from upstander.measuring.incidents.records import digest
from upstander.schemas.errors import UpstanderError
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import open_redis, redis_errors
from upstander.streamer import cluster
from upstander.streamer.incidents.store import IncidentStore, forgotten_prefix, key_prefix
from upstander.streamer.topics import create_topics

_RECHECK_SECONDS = 300  # a flush is seen at once; this is for a Redis restored from a backup


class Erasure(BaseModel):
    format: Literal[1] = 1
    digest: str
    at: float


def forget(settings: Settings, user: str) -> None:
    """Erase this person's posts and the posts addressed to them, up to now."""
    redis, topic = open_redis(settings), settings.topic("forgotten")
    erasure = Erasure(digest=digest(user), at=time.time())
    with redis_errors():
        redis.ping()
        create_topics(settings, [topic])
        with cluster.producer(settings) as producer:
            producer.send(topic, erasure.model_dump_json().encode(), erasure.digest.encode()).get()
        _erase(redis, settings, {erasure.digest: erasure.at})


def restore_erasures(redis: Redis, settings: Settings) -> None:
    """Repeat any erasure that Redis has lost, or that was interrupted."""
    checked = f"{key_prefix(settings)}erasures-checked"
    if redis.exists(checked):
        return
    records = cluster.read_topics(settings, [settings.topic("forgotten")])
    try:
        erasures = [Erasure.model_validate_json(one.value) for one in records if one.value]
    except ValidationError:
        raise UpstanderError(
            f"{settings.topic('forgotten')} holds a message that this release can't read; upgrade."
        ) from None
    times = {one.digest: one.at for one in sorted(erasures, key=lambda one: one.at)}
    if times and redis.get(_done_key(settings)) != _fingerprint(times):
        _erase(redis, settings, times)
        redis.set(_done_key(settings), _fingerprint(times))
    redis.set(checked, "", ex=_RECHECK_SECONDS)


def _erase(redis: Redis, settings: Settings, times: dict[str, float]) -> None:
    redis.mset({forgotten_prefix(settings) + name: at for name, at in times.items()})
    for store in (
        IncidentStore.of_flags(redis, settings),
        IncidentStore.of_flooding(redis, settings),
    ):
        if naming_them := [
            name
            for name, message in store.outgoing().items()
            if _names_any(Incident.model_validate_json(message), times)
        ]:
            store.confirm(naming_them)
        store.erase_forgotten()


def _names_any(incident: Incident, times: dict[str, float]) -> bool:
    people = filter(None, [incident.target, *incident.authors])
    return any(incident.first_at.timestamp() <= times.get(digest(one), -1) for one in people)


def _done_key(settings: Settings) -> str:
    return f"{key_prefix(settings)}erasures-done"


def _fingerprint(times: dict[str, float]) -> bytes:
    return digest(repr(times)).encode()
