"""The flooding agent. It reads every post in its own consumer group, apart from the worker.

It also reads the flags, because a burst of calls for help is not flooding.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from prometheus_client import CollectorRegistry
from pydantic import ValidationError

from upstander.measuring.incidents.records import PostRecord, Subject, person, subject_of
from upstander.schemas.abuse import abuse_among
from upstander.schemas.decision import Flag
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
    flags = settings.topic("flags")
    create_topics(settings, [flags, settings.topic("incidents"), settings.topic("forgotten")])
    metrics = CollectorRegistry()
    publisher = IncidentPublisher(IncidentStore.of_flooding(redis, settings), settings, metrics)

    async def handle(batch: Batch, deliver: Deliver) -> None:
        of_flags = [one for one in batch.records if one.topic == flags]
        others = [one for one in batch.records if one.topic != flags]
        posts = _records_of(_posts(others, settings), settings)
        calls = _records_of(_calls_for_help(of_flags), settings)
        await retry_until_redis_answers(lambda: publisher.process(posts, (), deliver, exempt=calls))

    serve(settings, "flooding", flooding_topics(settings), handle, metrics)


def flooding_topics(settings: Settings) -> list[str]:
    return [*settings.post_topics, settings.topic("flags")]


class _Posting(NamedTuple):
    post_id: str
    at: datetime
    author: str | None
    target: str | None
    thread: str | None


def _posts(records: Iterable[Record], settings: Settings) -> Iterator[_Posting]:
    for record in records:
        with suppress(NotAPost):  # the worker writes the dead letter
            post = decoder(settings.feed_of(record.topic))(record.value or b"")
            name, at = post_id(post, record), posted_at(post, record)
            yield _Posting(name, at, post.author, post.target, post.thread)


def _calls_for_help(records: Iterable[Record]) -> Iterator[_Posting]:
    for record in records:
        with suppress(ValidationError):  # the monitor reports an invalid flag
            flag = Flag.model_validate_json(record.value or b"")
            if not abuse_among(flag.classes):
                yield _Posting(flag.post_id, flag.created_at, flag.author, flag.target, flag.thread)


def _records_of(
    postings: Iterable[_Posting], settings: Settings
) -> list[tuple[Subject, PostRecord]]:
    now, found = time.time(), []
    for one in postings:
        author, target = person(one.author, settings), person(one.target, settings)
        if author and (subject := subject_of(author, target, one.thread)):
            record = PostRecord(one.at.timestamp(), one.post_id, one.post_id, author, now)
            found.append((subject, record))
    return found
