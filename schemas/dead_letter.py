"""A message that could not be moderated, kept so that it can be tried again."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from upstander.schemas.post import Instant

Reason: TypeAlias = Literal[
    "too_large",
    "invalid_encoding",
    "invalid_json",
    "invalid_post",
    "scoring_failed",
    "undeliverable",
]


class DeadLetter(BaseModel):
    """A message that could not be moderated: why, where it came from, and what it held."""

    model_config = ConfigDict(hide_input_in_errors=True)

    format: Literal[1] = 1
    reason: Reason
    detail: str = Field(description="Which field or limit. It never quotes the text.")
    topic: str = Field(description="With the partition and offset: where it came from.")
    partition: int
    offset: int
    timestamp: int = Field(description="The message's Kafka timestamp, in milliseconds.")
    failed_at: Instant
    size: int = Field(description="The message's length in bytes.")
    payload: str = Field(description="The message, in base64. Empty where text is left out.")
    cut: bool = Field(description="Whether the payload is incomplete, so a redrive must fetch it.")

    @property
    def origin(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"
