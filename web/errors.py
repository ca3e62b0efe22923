"""Why a request is refused. Each of the three APIs, and the console, words it in its own way."""

from enum import StrEnum, auto

from upstander.schemas.errors import UpstanderError


class Cause(StrEnum):
    INVALID_REQUEST = auto()
    MISSING_KEY = auto()
    WRONG_KEY = auto()
    NOT_LOCAL = auto()
    NOT_FOUND = auto()
    WRONG_METHOD = auto()
    TOO_SLOW = auto()
    TOO_LARGE = auto()
    OVERLOADED = auto()
    INTERNAL_ERROR = auto()
    STREAM_UNAVAILABLE = auto()


STATUSES = {
    Cause.INVALID_REQUEST: 400,
    Cause.MISSING_KEY: 401,
    Cause.WRONG_KEY: 401,
    Cause.NOT_LOCAL: 403,
    Cause.NOT_FOUND: 404,
    Cause.WRONG_METHOD: 405,
    Cause.TOO_SLOW: 408,
    Cause.TOO_LARGE: 413,
    Cause.OVERLOADED: 429,
    Cause.INTERNAL_ERROR: 500,
    Cause.STREAM_UNAVAILABLE: 503,
}


class ApiError(Exception):
    """A refused API call. The message goes to the caller alone, and quotes no post or key."""

    def __init__(self, message: str, cause: Cause = Cause.INVALID_REQUEST) -> None:
        super().__init__(message)
        self.message, self.cause, self.status = message, cause, STATUSES[cause]


def overloaded() -> ApiError:
    return ApiError("Too many requests are waiting; try again in a second.", Cause.OVERLOADED)


class Refused(UpstanderError):
    """A refused console request. Its message is shown to the person, and says what they can do."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
