"""The flooding agent. It reads every post in its own consumer group, apart from the worker.

It also reads the flags, because a burst of calls for help is not flooding.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from prometheus_client import CollectorRegistry

from upstander.measuring.incidents.records import (
    Addressed,
    PostRecord,
    Subject,
    person,
    subjects_of,
)
from upstander.registry.redis_client import open_redis, redis_errors
from upstander.schemas.abuse import abuse_among
from upstander.schemas.decision import read_flag
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Batch, Deliver, Record
from upstander.streamer.decoding import Decoded, decode_when_possible, post_id, posted_at
from upstander.streamer.incidents.publisher import IncidentPublisher
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.retry import retry_until_redis_answers
from upstander.streamer.serving import serve
from upstander.streamer.state.migration import migrate
from upstander.streamer.topics import prepare_topics


def run_flooding(settings: Settings) -> None:
    redis = open_redis(settings)
    with redis_errors():
        redis.ping()
    post_topics = prepare_topics(settings, ("flags", "incidents", "forgotten"))
    flags = settings.topic("flags")
    metrics = CollectorRegistry()
    publisher = IncidentPublisher(IncidentStore.of_flooding(redis, settings), settings, metrics)

    async def handle(batch: Batch, deliver: Deliver) -> None:
        of_flags = [one for one in batch.records if one.topic == flags]
        others = [one for one in batch.records if one.topic != flags]
        posts = _records_of(_posts(await decode_when_possible(others, settings)), settings)
        calls = _records_of(_calls_for_help(of_flags), settings)

        async def take() -> None:
            migrate(redis, settings)
            await publisher.process(posts, deliver, exempt=calls)

        await retry_until_redis_answers(take)

    serve(settings, "flooding", [*post_topics, flags], handle, metrics)


def flooding_topics(settings: Settings) -> list[str]:
    return [*settings.all_post_topics, settings.topic("flags")]


class _Posting(NamedTuple):
    source: str
    post_id: str
    at: datetime
    people: Addressed


def _posts(decoded: Decoded) -> Iterator[_Posting]:
    """The worker writes the dead letters for the other messages."""
    for record, post in zip(decoded.records, decoded.posts, strict=True):
        yield _Posting(record.topic, post_id(post, record), posted_at(post, record), post)


def _calls_for_help(records: Iterable[Record]) -> Iterator[_Posting]:
    for record in records:
        with suppress(ValueError):  # the monitor reports an invalid flag
            flag = read_flag(record.value or b"")
            if not abuse_among(flag.classes):
                yield _Posting(flag.source or "", flag.post_id, flag.created_at, flag)


def _records_of(
    postings: Iterable[_Posting], settings: Settings
) -> list[tuple[Subject, PostRecord]]:
    now = time.time()
    found: list[tuple[Subject, PostRecord]] = []
    for source, name, at, people in postings:
        if author := person(people.author, settings):
            record = PostRecord(
                at.timestamp(), name, f"{source} {name}", author, now, source=source
            )
            found += ((subject, record) for subject in subjects_of(people, settings))
    return found
