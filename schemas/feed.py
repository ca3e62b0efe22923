"""Where a platform keeps each part of a post in its own messages."""

import tomllib
from importlib.resources import files
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_settings import NoDecode

from upstander.schemas.paths import ValuePath, is_plain
from upstander.schemas.post import PARTS

OPTIONAL_PARTS = tuple(part for part in PARTS if part != "text")

Preset: TypeAlias = Literal["jetstream", "mastodon", "discord", "debezium"]


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _split_paths(value: Any) -> Any:
    """An expression has commas of its own."""
    return [value] if isinstance(value, str) and not is_plain(value) else _split_commas(value)


CommaList: TypeAlias = Annotated[
    tuple[str, ...], NoDecode, BeforeValidator(_split_commas), Field(min_length=1)
]
_Paths: TypeAlias = Annotated[
    tuple[Annotated[ValuePath, Field(min_length=1)], ...],
    NoDecode,
    BeforeValidator(_split_paths),
    Field(min_length=1),
]


class Feed(BaseModel):
    """Each path is dotted, such as `mentions.0.id`, or a JMESPath expression; "" reads nothing."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    preset: Preset | None = Field(
        None,
        description="`jetstream`, `mastodon`, `discord` or `debezium`. Other keys override it.",
    )
    format: Literal["json", "text"] = Field("json", description="`text`: the message is the post.")
    root: ValuePath = Field(
        "", description="An object whose keys are read as if they were the message's own."
    )
    when: ValuePath = Field("", description="A message for which this is false is passed over.")
    text: _Paths = Field(("text",), description="Several paths are joined by a line break.")
    id: ValuePath = "id"
    author: ValuePath = "author"
    target: ValuePath = Field("target", description="One person, or a list of them.")
    other_targets: ValuePath = "other_targets"
    thread: ValuePath = "thread"
    community: ValuePath = "community"
    created_at: ValuePath = "created_at"
    features: ValuePath = Field("features", description="The object that holds the extra columns.")

    @model_validator(mode="before")
    @classmethod
    def _on_top_of_the_preset(cls, given: Any) -> Any:
        name = str(given.get("preset")).lower() if isinstance(given, dict) else None
        if name not in get_args(Preset):
            return given
        preset = files("upstander.schemas") / "presets" / f"{name}.toml"
        return tomllib.loads(preset.read_text("utf-8"))["feed"] | given | {"preset": name}
