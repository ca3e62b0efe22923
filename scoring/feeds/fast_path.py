"""Reading a clean message in one pass, where a feed has only plain paths.

The paths become pydantic aliases, so mapping costs nothing beyond the parse. Whatever this accepts,
`read_post` reads the same, and whatever this refuses goes there.
"""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasPath,
    Field,
    GetPydanticSchema,
    StrictBool,
    StrictStr,
    create_model,
)
from pydantic_core import core_schema

from upstander.schemas.feed import OPTIONAL_PARTS, Feed
from upstander.schemas.paths import is_plain, steps_of
from upstander.schemas.post import MAX_NAME_LENGTH, Post
from upstander.scoring.feeds.parts import read_name
from upstander.scoring.feeds.times import read_time

_DIGITS = core_schema.str_schema(coerce_numbers_to_str=True, max_length=MAX_NAME_LENGTH)
_USUAL_NAME_FIRST = core_schema.union_schema(
    [
        core_schema.str_schema(strict=True, min_length=1, max_length=MAX_NAME_LENGTH),
        core_schema.chain_schema([core_schema.int_schema(strict=True), _DIGITS]),
        core_schema.no_info_plain_validator_function(read_name),
    ],
    mode="left_to_right",
)
_NAME = Annotated[str, GetPydanticSchema(lambda *_: _USUAL_NAME_FIRST)]
_FEATURE = StrictBool | Annotated[float, Field(strict=True, allow_inf_nan=False)] | StrictStr | None
_CLEAN: dict[str, Any] = {
    "other_targets": tuple[()],
    "created_at": Annotated[Any, AfterValidator(read_time)],
    "features": dict[str, _FEATURE] | None,
}


def fast_parser(feed: Feed) -> Callable[[bytes], Post] | None:
    """A function that raises ValueError unless the message is clean, if this feed can have one."""
    if feed.format == "text":
        return lambda message: Post(text=message.decode().removeprefix("\ufeff"))
    paths = {part: getattr(feed, part) for part in OPTIONAL_PARTS}
    if feed.root or feed.when or not all(map(is_plain, [*feed.text, *paths.values()])):
        return None
    fields = {
        part: _field(_CLEAN.get(part, _NAME | None), path, Post.model_fields[part].default)
        for part, path in paths.items()
    }
    if len(feed.text) == 1:
        return _parser(fields | {"text": _field(StrictStr, feed.text[0], ...)})

    pieces = {f"text_{n}": _field(StrictStr | None, path, None) for n, path in enumerate(feed.text)}
    parse_pieces = _parser(fields | pieces | {"text": _field(StrictStr, "", "")})

    def parse(message: bytes) -> Post:
        post = parse_pieces(message)
        post.text = "\n".join([text for name in pieces if (text := getattr(post, name))])
        if not post.text:
            raise ValueError("the text is empty or missing")
        return post

    return parse


def _parser(fields: dict[str, Any]) -> Callable[[bytes], Post]:
    return create_model("MappedPost", __base__=Post, **fields).__pydantic_validator__.validate_json


def _field(kind: Any, path: str, default: Any) -> Any:
    """A field that is read from a path. The empty path matches the key "", so it takes no value."""
    alias = AliasPath(*steps_of(path))  # type: ignore[arg-type]
    nothing = Annotated[Any, AfterValidator(lambda _: default)]
    return (kind if path else nothing, Field(default, validation_alias=alias))
