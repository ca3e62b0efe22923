"""The flooding agent. It reads every post, in a group of its own, so the worker pays nothing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry

from upstander.measuring.incidents.sightings import Sighting, Subject, person, subject_of
from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import open_redis, redis_errors
from upstander.streamer.batches import Batch, Deliver, Record
from upstander.streamer.decoding import NotAPost, decoder, post_id, posted_at
from upstander.streamer.incidents.archive import Archive
from upstander.streamer.incidents.desk import IncidentDesk
from upstander.streamer.patience import despite_redis_outages
from upstander.streamer.serving import serve
from upstander.streamer.topics import create_topics, require_post_topics


def run_flooding(settings: Settings) -> None:
    redis = open_redis(settings)
    with redis_errors():
        redis.ping()
    require_post_topics(settings)
    create_topics(settings, [settings.topic("incidents"), settings.topic("forgotten")])
    metrics = CollectorRegistry()
    desk = IncidentDesk(Archive.of_flooding(redis, settings), settings, metrics)

    async def handle(batch: Batch, deliver: Deliver) -> None:
        arrivals = list(_sightings(batch.records, settings))
        await despite_redis_outages(lambda: desk.take(arrivals, (), deliver))

    serve(settings, "flooding", settings.post_topics, handle, metrics)


def _sightings(records: Sequence[Record], settings: Settings) -> Iterator[tuple[Subject, Sighting]]:
    now = time.time()
    for record in records:
        with suppress(NotAPost):  # the worker writes the dead letter
            post = decoder(settings.feed_of(record.topic))(record.value or b"")
            author, target = person(post.author, settings), person(post.target, settings)
            if author and (subject := subject_of(author, target, post.thread)):
                name, at = post_id(post, record), posted_at(post, record).timestamp()
                yield subject, Sighting(at, name, name, author, now)
