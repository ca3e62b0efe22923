"""Reading a flag in a third of the time that building its pydantic model takes."""

from datetime import datetime
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, cast, get_args, get_origin

import msgspec
from pydantic import BaseModel

from upstander.schemas.decision import Flag


def read_flag(message: bytes) -> Flag:
    """It has a `Flag`'s fields, but may have none of its methods. It raises `ValidationError`."""
    try:
        return cast(Flag, _DECODER.decode(message))
    except (ValueError, RecursionError):  # pydantic reads more forms, such as a time as a number
        return Flag.model_validate_json(message)


@cache
def _for_msgspec(kind: Any) -> Any:
    """That type, with a struct for each model, so that the contract is written only once."""
    origin, inner = get_origin(kind), get_args(kind)
    if kind is datetime:
        return Annotated[datetime, msgspec.Meta(tz=True)]
    if origin in (Union, UnionType):
        return Union[tuple(map(_for_msgspec, inner))]  # noqa: UP007
    if origin is list:
        return list[_for_msgspec(inner[0])]  # type: ignore[misc]
    if origin or not issubclass(kind, BaseModel):
        return kind
    fields = [
        (
            name,
            _for_msgspec(field.annotation),
            msgspec.field(
                name=field.alias,
                default=msgspec.NODEFAULT if field.is_required() else field.default,
            ),
        )
        for name, field in kind.model_fields.items()
    ]
    return msgspec.defstruct(kind.__name__, fields, kw_only=True, gc=False)


_DECODER = msgspec.json.Decoder(_for_msgspec(Flag))
