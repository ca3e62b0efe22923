"""Perspective's errors, whose types and wording its callers test for."""

from collections.abc import Sequence
from typing import Any

from typing_extensions import TypedDict

from upstander.web.api.refusals import Cause, Refusal

_OWN_DETAIL = "type.googleapis.com/google.commentanalyzer.v1alpha1.Error"
_WRONG_KEY = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}
_CODES = {Cause.MISSING_KEY: 403, Cause.WRONG_KEY: 400}
_STATUSES = {
    403: "PERMISSION_DENIED",
    408: "DEADLINE_EXCEEDED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
}


class GoogleProblem(TypedDict):
    code: int
    message: str
    status: str
    details: list[dict[str, Any]]


class GoogleError(TypedDict):
    error: GoogleProblem


class TypedRefusal(Refusal):
    def __init__(self, error_type: str, message: str, **more: object) -> None:
        super().__init__(message)
        self.detail = {"@type": _OWN_DETAIL, "errorType": error_type, **more}


def unsupported_language(attribute: str, languages: Sequence[str]) -> Refusal:
    return TypedRefusal(
        "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        f"Attribute {attribute} does not support request languages: {', '.join(languages)}",
        languageNotSupportedByAttributeError={
            "detectedLanguages": languages,
            "attribute": attribute,
        },
    )


def word_error(refusal: Refusal) -> tuple[int, GoogleError]:
    code = _CODES.get(refusal.cause, refusal.status)
    problem: GoogleProblem = {
        "code": code,
        "message": refusal.message,
        "status": _STATUSES.get(code, "INVALID_ARGUMENT"),
        "details": _details(refusal),
    }
    return code, {"error": problem}


def _details(refusal: Refusal) -> list[dict[str, Any]]:
    if isinstance(refusal, TypedRefusal):
        return [refusal.detail]
    if refusal.cause in (Cause.INVALID_REQUEST, Cause.TOO_LARGE):
        return [{"@type": _OWN_DETAIL, "errorType": "INVALID_REQUEST"}]
    return [_WRONG_KEY] if refusal.cause is Cause.WRONG_KEY else []
