"""Reading a clean message in one pass, where a feed has only plain paths.

msgspec builds the post as it parses, and skips every key that no path starts with. Whatever this
accepts, `read_post` reads the same, and whatever this refuses goes there.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta, defstruct, json

from upstander.schemas.feed import OPTIONAL_PARTS, Feed
from upstander.schemas.paths import is_plain, steps_of
from upstander.schemas.post import MAX_NAME_LENGTH, PARTS, FeatureValue, Post
from upstander.scoring.feeds.parts import NAMES, read_name
from upstander.scoring.feeds.paths import follow
from upstander.scoring.feeds.times import read_time

_NUMBER = Annotated[int, Meta(ge=0, le=2**63 - 1)]
_NAME = Annotated[str, Meta(max_length=MAX_NAME_LENGTH)] | _NUMBER | None
_CLEAN: dict[str, Any] = dict.fromkeys((*NAMES, "target"), _NAME) | {
    "other_targets": tuple[()],
    "created_at": str | int | float | None,
    "features": dict[str, FeatureValue] | None,
}


def fast_parser(feed: Feed) -> Callable[[bytes], Post] | None:
    """A function that raises unless the message is clean, if this feed can have one.

    It raises ValueError, or RecursionError for deep nesting.
    """
    if feed.format == "text":
        return lambda message: Post(message.decode().removeprefix("\ufeff"))
    paths = [("text", path) for path in feed.text]
    paths += [(part, path) for part in OPTIONAL_PARTS if (path := getattr(feed, part))]
    if feed.root or feed.when or not all(_suits_msgspec(path) for _, path in paths):
        return None

    # msgspec fills a part that has a key to itself. Any other key is kept whole, in a spare field.
    uses = Counter(path.partition(".")[0] for _, path in paths)
    direct = {part: path for part, path in paths if uses[path] == 1}
    if len(feed.text) > 1:
        direct.pop("text", None)
    spares = {key: f"spare_{n}" for n, key in enumerate(uses) if key not in direct.values()}
    nested = [(part, path) for part, path in paths if part not in direct]
    if any(part in ("other_targets", "features") for part, _ in nested):
        return None

    fields = [_field(part, part in direct) for part in PARTS]
    fields += [(spare, Any, None) for spare in spares.values()]
    unreachable = {part: f"({part})" for part in PARTS}  # no plain path has a bracket
    keys = unreachable | direct | {spare: key for key, spare in spares.items()}
    finish = {"__post_init__": _nested_reader(nested, spares) if nested else _read_names_and_time}
    clean = defstruct("CleanPost", fields, bases=(Post,), rename=keys, namespace=finish)
    return json.Decoder[Any](clean).decode


def _suits_msgspec(path: str) -> bool:
    return is_plain(path) and path.isprintable() and "\\" not in path


def _field(part: str, is_direct: bool) -> Any:
    """A part that is not read directly takes nothing but its default."""
    if part == "text":
        return (part, str) if is_direct else (part, None, None)
    if part == "other_targets":
        return (part, _CLEAN[part], ())
    return (part, _CLEAN[part] if is_direct else None, None)


def _nested_reader(
    paths: Sequence[tuple[str, str]], spares: Mapping[str, str]
) -> Callable[[Any], None]:
    """A function that fills these parts from a post's spare fields."""
    places = [(part, spares[path.partition(".")[0]], steps_of(path)[1:]) for part, path in paths]

    def read(post: Any) -> None:
        _read_names_and_time(post)
        for part, spare, steps in places:
            if (value := follow(steps, getattr(post, spare))) is None:
                continue
            if part == "created_at":
                post.created_at = read_time(value)
            elif part != "text":
                setattr(post, part, read_name(value))
            elif type(value) is str:
                post.text = f"{post.text}\n{value}" if post.text and value else post.text or value
            else:
                raise ValueError("the text is not a string")
        if post.text is None:
            raise ValueError("there is no text")

    return read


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
