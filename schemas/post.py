"""What a platform sends us."""

from collections.abc import Mapping
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from typing import Annotated, Any, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

MAX_POST_BYTES = 1_000_000
MAX_NAME_LENGTH = 1_000

FeatureValue: TypeAlias = bool | float | str | None
Features: TypeAlias = Mapping[str, FeatureValue]
Name: TypeAlias = Annotated[str, Field(max_length=MAX_NAME_LENGTH, coerce_numbers_to_str=True)]
Instant: TypeAlias = Annotated[
    datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))
]


def _at_most_milliseconds(written: Any) -> Any:
    """Convert microseconds and nanoseconds since 1970, which pydantic can't read."""
    for _ in range(2):
        if type(written) is int and written > 10**14:
            written //= 1000
    return written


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
    created_at: Annotated[Instant, BeforeValidator(_at_most_milliseconds)] | None = Field(
        None, description="ISO 8601, or seconds to nanoseconds since 1970. UTC by default."
    )
    features: dict[str, FeatureValue] | None = Field(
        None, description="Extra columns, for a model that was trained with them."
    )

    @field_validator("created_at")
    @classmethod
    def _not_a_placeholder(cls, time: datetime | None) -> datetime | None:
        """Go and .NET write the year 1 or 9999 for a time that is not set."""
        return time if time and MINYEAR < time.year < MAXYEAR else None
