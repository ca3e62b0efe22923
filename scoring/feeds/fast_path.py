"""Reading a clean message in one pass, where a feed's paths are all keys of the message itself.

msgspec then builds the post as it parses, and skips every other key. Whatever this accepts,
`read_post` reads the same, and whatever this refuses goes there.
"""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, defstruct, json

from upstander.schemas.feed import OPTIONAL_PARTS, Feed
from upstander.schemas.paths import is_plain
from upstander.schemas.post import MAX_NAME_LENGTH, FeatureValue, Post
from upstander.scoring.feeds.parts import NAMES
from upstander.scoring.feeds.times import read_time

_NUMBER = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_NAME = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)] | _NUMBER | None
_CLEAN: dict[str, Any] = dict.fromkeys((*NAMES, "target"), _NAME) | {
    "created_at": str | int | float | None,
    "features": dict[str, FeatureValue] | None,
}
_NO_OTHER_TARGETS = ("other_targets", tuple[()], ())


def fast_parser(feed: Feed) -> Callable[[bytes], Post] | None:
    """A function that raises unless the message is clean, if this feed can have one.

    It raises ValueError, or RecursionError for deep nesting.
    """
    if feed.format == "text":
        return lambda message: Post(message.decode().removeprefix("\ufeff"))
    paths = {part: path for part in OPTIONAL_PARTS if (path := getattr(feed, part))}
    given = [*feed.text, *paths.values()]
    if feed.root or feed.when or len(feed.text) > 1 or not _are_different_keys(given):
        return None
    # A part with no path takes only its default, and from a key that no path can name.
    keys = {part: paths.get(part, f"({part})") for part in OPTIONAL_PARTS} | {"text": feed.text[0]}
    fields = [(part, kind if part in paths else None, None) for part, kind in _CLEAN.items()]
    own = {"__post_init__": _read_names_and_time}
    clean = defstruct(
        "CleanPost", [*fields, _NO_OTHER_TARGETS], bases=(Post,), rename=keys, namespace=own
    )
    return json.Decoder[Any](clean).decode


def _are_different_keys(paths: list[str]) -> bool:
    """msgspec takes no key with a backslash or a control character."""
    keys = {path for path in paths if is_plain(path) and path.isprintable()}
    return len(keys) == len(paths) and not {".", "\\"} & set("".join(keys))


def _read_names_and_time(post: Any) -> None:
    if post.created_at is not None:
        post.created_at = read_time(post.created_at)
    # Spelt out, because a loop over the names would cost as much as the parsing.
    if post.id is not None:
        post.id = str(post.id) or None
    if post.author is not None:
        post.author = str(post.author) or None
    if post.target is not None:
        post.target = str(post.target) or None
    if post.thread is not None:
        post.thread = str(post.thread) or None
    if post.community is not None:
        post.community = str(post.community) or None
