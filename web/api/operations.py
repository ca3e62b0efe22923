"""What an API declares of each of its calls. The routes and the OpenAPI docs are made from this."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError
from starlette.requests import Request

from upstander.schemas.errors import explain
from upstander.scoring.feeds.parts import repair_text
from upstander.web.api.intake import Intake
from upstander.web.api.refusals import Cause, Refusal
from upstander.web.api.scorer import Scorer

BATCH_ITEMS = 1_000

Text: TypeAlias = Annotated[
    str, BeforeValidator(lambda value: repair_text(value) if isinstance(value, str) else value)
]
_Call = TypeVar("_Call")
_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class Services:
    scorer: Scorer
    intake: Intake


@dataclass(frozen=True)
class Dialect:
    """What all the calls of one API share."""

    name: str
    find_key: Callable[[Request], str | None]
    word_error: Callable[[Refusal], tuple[int, object]]  # gives the status and the body
    error_type: Any
    security: str = "bearer"  # the OpenAPI scheme that describes `find_key`


@dataclass(frozen=True)
class Operation(Generic[_Call]):
    """A POST of JSON. `read` checks the parsed body, and `answer` acts on what it gives.

    The docstring of `answer` is the call's description in the docs.
    """

    name: str
    path: str
    dialect: Dialect
    read: Callable[[Any], _Call]
    answer: Callable[[_Call, Services], Awaitable[object]]
    request_type: Any
    response_type: Any
    example: object


def validated(model: type[_Model], document: Any) -> _Model:
    if not isinstance(document, dict):
        raise Refusal("Expected a JSON object.")
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise Refusal(f"{explain(error)}.") from None


def check_batch(items: list[Any]) -> None:
    if len(items) > BATCH_ITEMS:
        raise Refusal(f"A batch may have {BATCH_ITEMS:,} items at most.", Cause.TOO_LARGE)
