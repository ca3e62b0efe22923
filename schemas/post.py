"""What a platform sends us."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

MAX_POST_BYTES = 1_000_000
MAX_NAME_LENGTH = 1_000
MAX_TARGETS = 100

FeatureValue: TypeAlias = bool | float | str | None
Features: TypeAlias = Mapping[str, FeatureValue]
Name: TypeAlias = Annotated[str, Field(max_length=MAX_NAME_LENGTH, coerce_numbers_to_str=True)]
Instant: TypeAlias = Annotated[
    datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))
]


class Post(BaseModel):
    """One thing that somebody wrote. Only the text is required."""

    model_config = ConfigDict(hide_input_in_errors=True)

    text: str
    id: Name | None = Field(None, description="Defaults to the topic, partition and offset.")
    author: Name | None = None
    target: Name | None = Field(None, description="The person whom the post is addressed to.")
    other_targets: tuple[Name, ...] = Field((), description="Anyone else whom it addresses.")
    thread: Name | None = None
    community: Name | None = Field(None, description="A policy can have rules for each one.")
    created_at: Instant | None = Field(
        None, description="ISO 8601, or seconds to nanoseconds since 1970. UTC by default."
    )
    features: dict[str, FeatureValue] | None = Field(
        None, description="Extra columns, for a model that was trained with them."
    )
