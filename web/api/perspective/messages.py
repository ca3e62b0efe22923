"""Perspective's requests, responses and errors. Its callers test for the errors' wording."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from upstander.schemas.post import Name
from upstander.web.api.calls import Text
from upstander.web.errors import ApiError, Cause

COMMENT_BYTES = 20_480

_DETAIL_TYPE = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
_WRONG_KEY = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
_CODES = {Cause.MISSING_KEY: 403, Cause.WRONG_KEY: 400}
_STATUSES = {
    403: "PERMISSION_DENIED",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
}


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class _Message(BaseModel):
    """As in any of Google's APIs, a name may be in snake_case, and null stands for not set."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Comment(_Message):
    text: Text | None = Field(None, description=f"At most {COMMENT_BYTES:,} bytes.")
    type: Literal["TEXT_TYPE_UNSPECIFIED", "PLAIN_TEXT", "HTML"] | None = None


class AttributeParameters(_Message):
    score_type: Literal["SCORE_TYPE_UNSPECIFIED", "PROBABILITY"] | None = None
    score_threshold: float | None = Field(
        None, allow_inf_nan=False, description="A lower score is left out."
    )


class AnalyzeCommentRequest(_Message):
    """`context`, `doNotStore` and `sessionId` are accepted, and change nothing."""

    comment: Comment | None = None
    requested_attributes: dict[Name, AttributeParameters | None] | None = Field(
        None, max_length=100
    )
    languages: Annotated[list[Name] | None, Field(max_length=100), BeforeValidator(_as_list)] = None
    span_annotations: bool | None = Field(None, description="Also score each sentence.")
    drop_unsupported_attributes: bool | None = None
    community_id: Name | None = Field(None, description="The community, for a policy's rules.")
    client_token: Text | None = None


class SuggestCommentScoreRequest(_Message):
    """Its other fields are accepted, and not read."""

    client_token: Text | None = None


class Score(TypedDict):
    value: float
    type: Literal["PROBABILITY"]


class SpanScore(TypedDict):
    """`begin` and `end` count UTF-16 units."""

    begin: int
    end: int
    score: Score


class AttributeScores(TypedDict):
    summaryScore: NotRequired[Score]
    spanScores: NotRequired[list[SpanScore]]


class SuggestCommentScoreResponse(TypedDict):
    clientToken: NotRequired[str]


class AnalyzeCommentResponse(TypedDict):
    attributeScores: dict[str, AttributeScores]
    languages: list[str]
    detectedLanguages: list[str]
    clientToken: NotRequired[str]


class GoogleProblem(TypedDict):
    code: int
    message: str
    status: str
    details: list[dict[str, Any]]


class GoogleError(TypedDict):
    error: GoogleProblem


class PerspectiveError(ApiError):
    def __init__(self, error_type: str, message: str, **more: object) -> None:
        super().__init__(message)
        self.detail = {"@type": _DETAIL_TYPE, "errorType": error_type, **more}


def unsupported_language(attribute: str, languages: Sequence[str]) -> ApiError:
    return PerspectiveError(
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        f"Attribute {attribute} does not support request languages: {', '.join(languages)}",
        languageNotSupportedByAttributeError={
            "detectedLanguages": languages,
            "attribute": attribute,
        },
    )


def error_body(error: ApiError) -> tuple[int, GoogleError]:
    code = _CODES.get(error.cause, error.status)
    problem: GoogleProblem = {
        "code": code,
        "message": error.message,
        "status": _STATUSES.get(code, "INVALID_ARGUMENT"),
        "details": _details(error),
    }
    return code, {"error": problem}


def _details(error: ApiError) -> list[dict[str, Any]]:
    if isinstance(error, PerspectiveError):
        return [error.detail]
    if error.cause in (Cause.INVALID_REQUEST, Cause.TOO_LARGE):
        return [{"@type": _DETAIL_TYPE, "errorType": "INVALID_REQUEST"}]
    return [_WRONG_KEY] if error.cause is Cause.WRONG_KEY else []
