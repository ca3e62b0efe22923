"""What a platform sends us."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, TypeAlias

from msgspec import Struct, structs, to_builtins
from pydantic import AfterValidator, BaseModel, Field, create_model

MAX_POST_BYTES = 1_000_000
MAX_NAME_LENGTH = 1_000
MAX_TARGETS = 100

FeatureValue: TypeAlias = bool | float | str | None
Features: TypeAlias = Mapping[str, FeatureValue]
Name: TypeAlias = Annotated[str, Field(max_length=MAX_NAME_LENGTH, coerce_numbers_to_str=True)]
Instant: TypeAlias = Annotated[
    datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))
]


class Post(Struct, gc=False):
    """One thing that somebody wrote. Only the text is required."""

    # Building one checks nothing. `scoring/feeds` reads posts from whatever was sent.
    text: str
    id: Annotated[
        Name | None, Field(description="Defaults to the topic, partition and offset.")
    ] = None
    author: Name | None = None
    target: Annotated[
        Name | None, Field(description="The person whom the post is addressed to.")
    ] = None
    other_targets: Annotated[
        tuple[Name, ...], Field(description="Anyone else whom it addresses.")
    ] = ()
    thread: Name | None = None
    community: Annotated[
        Name | None, Field(description="A policy can have rules for each one.")
    ] = None
    created_at: Annotated[
        Instant | None,
        Field(description="ISO 8601, or seconds to nanoseconds since 1970. UTC by default."),
    ] = None
    features: Annotated[
        dict[str, FeatureValue] | None,
        Field(description="Extra columns, for a model that was trained with them."),
    ] = None


PARTS: tuple[str, ...] = Post.__struct_fields__


def post_document(post: Post) -> dict[str, Any]:
    """The parts that the post has, as JSON holds them."""
    parts = ((part, getattr(post, part)) for part in PARTS)
    return {part: to_builtins(value) for part, value in parts if value not in (None, ())}


def post_model() -> type[BaseModel]:
    """The same fields as a pydantic model, from which the JSON Schema and OpenAPI are written."""
    fields: dict[str, Any] = {
        one.name: (one.type, ... if one.required else one.default) for one in structs.fields(Post)
    }
    return create_model("Post", __doc__=Post.__doc__, **fields)
