"""Forgetting a person. Kafka records it, so that every database and every Redis follows."""

import time
from dataclasses import dataclass

from upstander.cases.changes import record_change
from upstander.cases.database import open_database
from upstander.cases.erasing import count_covered, holdings
from upstander.cases.following import connected_indexer
from upstander.cases.indexer import Progress, no_progress
from upstander.cases.nameless_audits import nameless_audits
from upstander.cases.rewriting import awaits_rewrite
from upstander.measuring.incidents.records import digest
from upstander.registry.redis_client import open_redis, redis_errors
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.incidents.forgetting import Erasure, erase, erasures_in


@dataclass(frozen=True)
class Erased:
    """What one `forget` found, apart from all that an earlier one had."""

    decisions: int
    incident_records: int
    forgotten_before: bool
    similar_names: list[str]
    database: str | None  # where the cases were erased; None if there is no lasting database
    awaits_rewrite: bool  # until then, its file's unused space may hold scraps of them


def forget(
    settings: Settings, user: str, *, by: str = "", progress: Progress = no_progress
) -> Erased:
    """Erase this person's posts and the posts addressed to them, up to now."""
    redis, name, now = open_redis(settings), digest(user), time.time()
    with redis_errors():
        redis.ping()
    with (
        open_database(settings, or_temporary=True) as database,
        connected_indexer(database) as indexer,
    ):
        indexer.catch_up(progress=progress)
        topic = settings.topic("forgotten")
        with cluster.reader(settings) as consumer:
            earlier = erasures_in(cluster.read(consumer, cluster.extents(consumer, [topic]))).get(
                name
            )
            audits = nameless_audits(consumer, settings, {name: now})
        if earlier:  # compaction will drop it
            audits.update(earlier.audits or ())
        erasure = Erasure(digest=name, at=now, audits=sorted(audits))
        found, similar = count_covered(database, erasure), holdings(database, user).similar_names
        with cluster.producer(settings) as producer:
            producer.send(topic, erasure.model_dump_json().encode(), name.encode()).get()
        with redis_errors():
            records = erase(redis, settings, {name: now})
        record_change(database, by, "forgot a person", f"{found:,} post{'s' * (found != 1)}")
        indexer.tidy()
        put_off = awaits_rewrite(database)
    place = None if database.is_temporary else database.place
    return Erased(found, records, earlier is not None, similar, place, put_off)
