"""The packaged clear cases, by kind."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files

from upstander.schemas.registry import Example


@dataclass(frozen=True)
class Kind:
    name: str
    examples: tuple[Example, ...]
    foreign: bool


def clear_cases() -> list[Kind]:
    kinds = tomllib.loads((files(__package__) / "cases.toml").read_text("utf-8"))["kinds"]
    return [
        Kind(
            kind["name"],
            tuple(Example(text=text, classes=kind["classes"]) for text in kind["posts"]),
            kind.get("foreign", False),
        )
        for kind in kinds
    ]
