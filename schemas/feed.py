"""Where a platform keeps each part of a post in its own messages."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_settings import NoDecode


def _split_commas(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


CommaList: TypeAlias = Annotated[
    tuple[str, ...], NoDecode, BeforeValidator(_split_commas), Field(min_length=1)
]


class Feed(BaseModel):
    """Each value is a dotted path, such as `record.body` or `mentions.0.id`; "" reads nothing."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal["json", "text"] = Field("json", description="`text`: the message is the post.")
    text: CommaList = Field(("text",), description="Several paths are joined by a line break.")
    id: str = "id"
    author: str = "author"
    target: str = "target"
    thread: str = "thread"
    created_at: str = "created_at"
    features: str = Field("features", description="The object that holds the extra columns.")
