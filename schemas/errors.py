"""Errors that a user can fix."""

import traceback
from importlib import import_module
from types import ModuleType


class UpstanderError(Exception):
    """One sentence with the cause and the fix. It never holds a post's text or a secret."""


class NewerFormat(UpstanderError):
    """A later release wrote it, so the fix is to upgrade and not to repair."""


def explain(error: ValueError) -> str:
    """Say which field is wrong and why, without the value, which may be a post or a secret."""
    from pydantic import ValidationError  # slow to import, and `--help` needs this module

    if not isinstance(error, ValidationError):
        return str(error)  # as from `read_flag`
    first = error.errors(include_input=False, include_url=False)[0]
    reason = first["msg"].removeprefix("Value error, ")
    field = ".".join(str(part) for part in first["loc"])
    return f"{field}: {reason}" if field else reason


def safe_reason(error: Exception) -> str:
    """For a log. Only our own errors' words are known to hold no post and no secret."""
    return str(error) if isinstance(error, UpstanderError) else type(error).__name__


def where_raised(error: BaseException) -> str:
    """An unexpected error's type and location. Its message could quote a post."""
    frames = traceback.extract_tb(error.__traceback__)
    return type(error).__name__ + (
        f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that comes with an extra, or name the command that installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise UpstanderError(
            f"This needs {module.partition('.')[0]}, which is not installed; "
            f"run `pip install '.[{extra}]'` in your clone of Upstander."
        ) from None
