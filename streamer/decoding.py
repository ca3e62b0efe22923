"""From Kafka's messages to posts. Every reader of a post topic goes through `decode`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from upstander.schemas.dead_letter import Reason
from upstander.schemas.post import Post
from upstander.schemas.settings import Settings
from upstander.scoring.feeds.mapping import NotAPost, message_reader
from upstander.streamer.batches import Record

__all__ = ["NotAPost", "decoder"]
decoder = message_reader

_LAST_MILLISECOND = 253_370_000_000_000  # in the year 9998


class Failure(NamedTuple):
    """A message that becomes a dead letter. The detail never quotes it."""

    record: Record
    reason: Reason
    detail: str


@dataclass(frozen=True)
class Decoded:
    """What became of some messages. `records` and `posts` are parallel. Tombstones are left out."""

    records: list[Record] = field(default_factory=list)
    posts: list[Post] = field(default_factory=list)
    passed_over: list[Record] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


def decode(records: Iterable[Record], settings: Settings) -> Decoded:
    """Read each message by its topic's feed."""
    decoded, topic = Decoded(), None
    for record in records:
        if record.topic != topic:
            topic, read = record.topic, message_reader(settings.feed_of(record.topic))
        if record.value is None:
            continue
        try:
            post = read(record.value)
        except NotAPost as error:
            decoded.failures.append(Failure(record, error.reason, error.detail))
            continue
        if post is None:
            decoded.passed_over.append(record)
        else:
            decoded.records.append(record)
            decoded.posts.append(post)
    return decoded


async def decode_when_possible(records: list[Record], settings: Settings) -> Decoded:
    return decode(records, settings)


def post_id(post: Post, record: Record) -> str:
    return post.id or f"{record.topic}:{record.partition}:{record.offset}"


def posted_at(post: Post, record: Record) -> datetime:
    if post.created_at:
        return post.created_at
    if 0 <= record.timestamp <= _LAST_MILLISECOND:
        return datetime.fromtimestamp(record.timestamp / 1000, UTC)
    return datetime.now(UTC)
