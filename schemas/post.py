"""What a platform sends us."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

MAX_POST_BYTES = 1_000_000
MAX_NAME_LENGTH = 1_000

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
    id: Name | None = Field(None, description="Without it: the topic, partition and offset.")
    author: Name | None = None
    target: Name | None = Field(None, description="The person whom the post is addressed to.")
    thread: Name | None = None
    created_at: Instant | None = Field(
        None, description="ISO 8601, or seconds or milliseconds since 1970. UTC unless it says."
    )
    features: dict[str, FeatureValue] | None = Field(
        None, description="Extra columns, for a model that was trained with them."
    )
