"""Forgetting a person. Kafka records it, so that every database follows."""

import time
from dataclasses import dataclass

from upstander.cases.erasure import awaits_vacuum, count_covered, holdings
from upstander.cases.history import record_change
from upstander.cases.store import open_database
from upstander.schemas.digests import digest
from upstander.schemas.messages import Erasure, erasures_in
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.store.ingest import Progress, no_progress, open_ingest
from upstander.streamer.store.lookups import nameless_audits


@dataclass(frozen=True)
class Erased:
    """What one `forget` found, apart from all that an earlier one had."""

    decisions: int
    forgotten_before: bool
    similar_names: list[str]
    database: str | None  # where the cases were erased; None if there is no lasting database
    awaits_vacuum: bool  # until then, its file's unused space may hold scraps of them


def forget(
    settings: Settings, user: str, *, by: str = "", progress: Progress = no_progress
) -> Erased:
    """Erase this person's posts and the posts addressed to them, up to now."""
    name, now, topic = digest(user), time.time(), settings.topic("forgotten")
    with open_database(settings, or_temporary=True) as database, open_ingest(database) as ingest:
        ingest.catch_up(progress=progress)
        earlier = erasures_in(cluster.read_topics(settings, [topic])).get(name)
        with cluster.reader(settings) as consumer:
            audits = nameless_audits(consumer, settings, {name: now})
        if earlier:  # compaction will drop it
            audits.update(earlier.audits or ())
        erasure = Erasure(digest=name, at=now, audits=sorted(audits))
        found, similar = count_covered(database, erasure), holdings(database, user).similar_names
        with cluster.producer(settings) as producer:
            producer.send(topic, erasure.model_dump_json().encode(), name.encode()).get()
        record_change(database, by, "forgot a person", f"{found:,} post{'s' * (found != 1)}")
        ingest.tidy()
        put_off = awaits_vacuum(database)
    place = None if database.is_temporary else database.place
    return Erased(found, earlier is not None, similar, place, put_off)
