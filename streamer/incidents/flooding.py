"""The flooding agent. It reads every post in its own consumer group, apart from the worker."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry

from upstander.measuring.incidents.records import PostRecord, Subject, person, subject_of
from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import open_redis, redis_errors
from upstander.streamer.batches import Batch, Deliver, Record
from upstander.streamer.decoding import NotAPost, decoder, post_id, posted_at
from upstander.streamer.incidents.publisher import IncidentPublisher
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.retry import retry_until_redis_answers
from upstander.streamer.serving import serve
from upstander.streamer.topics import create_topics, require_post_topics


def run_flooding(settings: Settings) -> None:
    redis = open_redis(settings)
    with redis_errors():
        redis.ping()
    require_post_topics(settings)
    create_topics(settings, [settings.topic("incidents"), settings.topic("forgotten")])
    metrics = CollectorRegistry()
    publisher = IncidentPublisher(IncidentStore.of_flooding(redis, settings), settings, metrics)

    async def handle(batch: Batch, deliver: Deliver) -> None:
        new_posts = list(_records_of_posts(batch.records, settings))
        await retry_until_redis_answers(lambda: publisher.process(new_posts, (), deliver))

    serve(settings, "flooding", settings.post_topics, handle, metrics)


def _records_of_posts(
    records: Sequence[Record], settings: Settings
) -> Iterator[tuple[Subject, PostRecord]]:
    now = time.time()
    for record in records:
        with suppress(NotAPost):  # the worker writes the dead letter
            post = decoder(settings.feed_of(record.topic))(record.value or b"")
            author, target = person(post.author, settings), person(post.target, settings)
            if author and (subject := subject_of(author, target, post.thread)):
                name, at = post_id(post, record), posted_at(post, record).timestamp()
                yield subject, PostRecord(at, name, name, author, now)
