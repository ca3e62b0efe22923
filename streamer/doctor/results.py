"""What a check finds."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, TypeVarTuple

from upstander.schemas.errors import UpstanderError
from upstander.streamer.shutdown import where_raised

Status: TypeAlias = Literal["ok", "note", "fail"]
Finding: TypeAlias = tuple[Status, str]
_Arguments = TypeVarTuple("_Arguments")


class CheckResult(NamedTuple):
    status: Status
    subject: str
    detail: str


def attempt(
    subject: str, check: Callable[[*_Arguments], Finding], *arguments: *_Arguments
) -> CheckResult:
    """A check that raises has failed, and the others still run."""
    try:
        status, detail = check(*arguments)
    except UpstanderError as error:
        status, detail = "fail", str(error)
    except Exception as error:
        status, detail = "fail", f"The check stopped on {where_raised(error)}; please report it."
    return CheckResult(status, subject, detail)
