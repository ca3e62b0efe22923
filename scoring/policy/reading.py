"""Reads a policy from TOML. A mistake is refused with its line and its fix."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import chardet
from pydantic import ValidationError

from upstander.schemas.errors import UpstanderError, explain
from upstander.schemas.policy import Policy


def read_policy(path: str | Path, classes: Sequence[str] | None) -> Policy:
    """The policy in a file, checked against a model's classes."""
    return parse_policy(policy_text(path), classes, str(path))


def policy_text(path: str | Path) -> str:
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise UpstanderError(f"Can't read the policy {path}: {error.strerror}.") from None
    return data.decode(chardet.detect(data)["encoding"] or "utf-8")


def parse_policy(text: str, classes: Sequence[str] | None, name: str = "The policy") -> Policy:
    try:
        document: dict[str, Any] = tomllib.loads(text)
        for section in (document, *document.get("communities", {}).values()):
            for class_, value in section.get("thresholds", {}).items():
                if classes is not None and class_ not in classes:
                    raise UpstanderError(f"{name}: the model has no class {class_!r}.")
                section["thresholds"][class_] = None if value == "off" else value
        return Policy(**document, text=text)
    except tomllib.TOMLDecodeError as error:
        raise UpstanderError(f"{name}: {error}.") from None
    except ValidationError as error:
        raise UpstanderError(f"{name}: {explain(error)}.") from None
