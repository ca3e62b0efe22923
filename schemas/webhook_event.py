"""The JSON that a webhook's receiver gets: one event, or a digest of several."""

from typing import Annotated, Literal, TypeAlias

import msgspec
from pydantic import BaseModel, Field, PlainSerializer, PlainValidator, WithJsonSchema

from upstander.schemas.decision import Rule
from upstander.schemas.incident import Incident
from upstander.schemas.post import Instant
from upstander.schemas.verdict import Verdict

MAX_TEXT_LENGTH = 4_000

EventType: TypeAlias = Literal["call_for_help", "flag", "incident", "verdict", "test"]
"""The most urgent first."""

_Rule: TypeAlias = Annotated[
    Rule,
    PlainValidator(lambda fields: msgspec.convert(fields, Rule)),
    PlainSerializer(lambda rule: msgspec.to_builtins(rule)),
    WithJsonSchema(msgspec.json.schema(Rule)["$defs"]["Rule"]),
]


class FlaggedPost(BaseModel):
    """Part of a flag. Each field is listed, so that a flag's new field can't leak a post."""

    id: str = Field(description="The flag's id, which a verdict can name.")
    post_id: str
    source: str | None
    community: str | None
    author: str | None
    target: str | None
    other_targets: tuple[str, ...]
    thread: str | None
    language: str | None
    model: str
    classes: list[str]
    scores: dict[str, float]
    policy: str | None
    rules: list[_Rule] = Field(description="A `term` is in the post, so it is null with no text.")
    created_at: Instant
    text: str | None = Field(
        description=f"Null unless asked for; then its first {MAX_TEXT_LENGTH:,} characters."
    )


class Event(BaseModel):
    """One thing that happened. It may be delivered more than once."""

    format: Literal[1] = 1
    id: str = Field(description="The same at every delivery, alone or in a digest.")
    type: EventType = Field(
        description="A `call_for_help` is a flag with a class such as `self_harm`."
    )
    timestamp: Instant = Field(description="When it happened.")
    data: FlaggedPost | Incident | Verdict | None = Field(description="Null in a test.")


class DigestData(BaseModel):
    events: list[Event]


class Digest(BaseModel):
    """Events that came too fast to be sent one by one. It holds each of them whole."""

    format: Literal[1] = 1
    id: str = Field(description="A hash of its events' ids.")
    type: Literal["digest"] = "digest"
    timestamp: Instant = Field(description="That of its latest event.")
    data: DigestData = Field(description="`events` lists them.")
