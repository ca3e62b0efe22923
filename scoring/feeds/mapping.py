"""From a message, in a platform's own shape, to a post."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from upstander.schemas.dead_letter import Reason
from upstander.schemas.feed import OPTIONAL_PARTS, Feed
from upstander.schemas.post import MAX_POST_BYTES, Post
from upstander.scoring.feeds.documents import load_json
from upstander.scoring.feeds.fast_path import fast_parser
from upstander.scoring.feeds.parts import NoText, read_post
from upstander.scoring.feeds.paths import finder, holds_null

_FALSE: tuple[object, ...] = (None, False, "", [], {})


class NotAPost(Exception):
    """A message that should have held a post. The detail never quotes it."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


def is_framed(message: bytes) -> bool:
    """Whether it starts as Schema Registry's messages do: with a zero, and four bytes of id."""
    return len(message) > 5 and message[0] == 0


@cache
def message_reader(feed: Feed) -> Callable[[bytes], Post | None]:
    """A function from any bytes to a post, to None for an event to pass over, or to `NotAPost`."""
    parse_clean, read_document = fast_parser(feed), document_reader(feed)

    def read(message: bytes) -> Post | None:
        if len(message) > MAX_POST_BYTES:
            raise NotAPost("too_large", f"a post may have {MAX_POST_BYTES:,} bytes at most")
        if parse_clean:
            try:
                return parse_clean(message)
            except (ValueError, RecursionError):
                pass
        if feed.format == "text":
            return read_post({"text": message.decode("utf-8-sig", "replace")})
        if is_framed(message):
            detail = "it is framed for a Schema Registry; set UPSTANDER_SCHEMA_REGISTRY to its URL"
            raise NotAPost("invalid_encoding", detail)
        try:
            return read_document(load_json(message))
        except json.JSONDecodeError as error:
            raise NotAPost("invalid_json", f"Invalid JSON: {error}") from None

    return read


@cache
def document_reader(feed: Feed) -> Callable[[Any], Post | None]:
    """The same, for a message that is already parsed."""
    find_root, find_condition = finder(feed.root), finder(feed.when)
    text_finders = [finder(path) for path in feed.text]
    finders = {part: finder(path) for part in OPTIONAL_PARTS if (path := getattr(feed, part))}

    def read(document: Any) -> Post | None:
        if isinstance(root := find_root(document), dict):
            document = document | root if isinstance(document, dict) else root
        # A condition that fails counts as met, so that a post is never passed over by accident.
        if feed.when and find_condition(document) in _FALSE:
            return None
        values = {part: find(document) for part, find in finders.items()}
        values["text"] = [find(document) for find in text_finders]
        try:
            return read_post(values)
        except NoText:
            # A null is a row with no text, while a missing key points to a wrong mapping.
            if feed.when and any(holds_null(path, document) for path in feed.text):
                return None
            raise NotAPost("invalid_post", f"no text at {' or '.join(feed.text)}") from None

    return read
