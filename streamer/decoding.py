"""From a Kafka message, in a platform's own shape, to a post."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from pydantic import AliasPath, Field, ValidationError, create_model

from upstander.schemas.dead_letter import Reason
from upstander.schemas.errors import explain
from upstander.schemas.feed import Feed
from upstander.schemas.post import MAX_POST_BYTES, Post
from upstander.streamer.batches import Record

_OPTIONAL_PARTS = ("id", "author", "target", "thread", "created_at", "features")
_LAST_MILLISECOND = 253_370_000_000_000  # in the year 9998


class NotAPost(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


@cache
def decoder(feed: Feed) -> Callable[[bytes], Post]:
    """A function that gives a post or raises `NotAPost`, whatever the bytes."""
    parse = _plain_text if feed.format == "text" else _json_parser(feed)

    def decode(message: bytes) -> Post:
        if len(message) > MAX_POST_BYTES:
            raise NotAPost("too_large", f"a post may have {MAX_POST_BYTES:,} bytes at most")
        try:
            return parse(message)
        except ValidationError as error:
            _as_text(message)
            is_json = error.errors()[0]["type"] != "json_invalid"
            raise NotAPost("invalid_post" if is_json else "invalid_json", explain(error)) from None

    return decode


def post_id(post: Post, record: Record) -> str:
    return post.id or f"{record.topic}:{record.partition}:{record.offset}"


def posted_at(post: Post, record: Record) -> datetime:
    if post.created_at:
        return post.created_at
    if 0 <= record.timestamp <= _LAST_MILLISECOND:
        return datetime.fromtimestamp(record.timestamp / 1000, UTC)
    return datetime.now(UTC)


def _plain_text(message: bytes) -> Post:
    return Post(text=_as_text(message))


def _as_text(message: bytes) -> str:
    try:
        return message.decode()
    except UnicodeDecodeError as error:
        raise NotAPost("invalid_encoding", f"byte {error.start} is not UTF-8") from None


def _json_parser(feed: Feed) -> Callable[[bytes], Post]:
    """The paths become pydantic aliases, so mapping costs nothing beyond the parse."""
    fields: dict[str, Any] = {
        part: (Post.model_fields[part].annotation, _at(getattr(feed, part), default=None))
        for part in _OPTIONAL_PARTS
    }
    if len(feed.text) == 1:
        return _parser(fields | {"text": (str, _at(feed.text[0]))})

    pieces = {
        f"text_{n}": (str | None, _at(path, default=None)) for n, path in enumerate(feed.text)
    }
    parse_pieces = _parser(fields | pieces | {"text": (str, _at("", default=""))})

    def parse(message: bytes) -> Post:
        post = parse_pieces(message)
        found = [text for name in pieces if (text := getattr(post, name)) is not None]
        if not found:
            raise NotAPost("invalid_post", f"{' or '.join(feed.text)}: Field required")
        post.text = "\n".join(filter(None, found))
        return post

    return parse


def _parser(fields: dict[str, Any]) -> Callable[[bytes], Post]:
    return create_model("MappedPost", __base__=Post, **fields).__pydantic_validator__.validate_json


def _at(path: str, **default: Any) -> Any:
    """A field that is read from a dotted path. The empty path matches nothing."""
    first, *rest = path.split(".")
    steps = (int(step) if step.isdecimal() else step for step in rest)
    return Field(validation_alias=AliasPath(first, *steps), **default)
