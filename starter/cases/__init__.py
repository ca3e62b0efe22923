"""Model-written, model-labelled sentences with the right result, by kind of complaint."""

import json
import tomllib
from pathlib import Path
from typing import NamedTuple

from starter import CORPORA

FRESH = Path(__file__).with_name("fresh.toml")
LANGUAGES = Path(__file__).with_name("languages.toml")


class Case(NamedTuple):
    kind: str
    flagged: bool
    text: str
    language: str = "en"
    half: str = "report"


def shared_cases(name: str) -> list[Case]:
    """`behaviour` or `reported`, which are kept beside the corpora."""
    lines = (CORPORA.parent / "cases" / f"{name}.jsonl").read_text("utf-8").splitlines()
    return [Case(**json.loads(line)) for line in lines]


def fresh_cases() -> list[Case]:
    sides = tomllib.loads(FRESH.read_text("utf-8"))
    return [
        Case(kind, side == "abusive", text)
        for side, kinds in sides.items()
        for kind, texts in kinds.items()
        for text in texts.splitlines()
    ]


def language_cases() -> list[Case]:
    """In each language: friendly sentences about groups, clear harm, and alarming harmless talk."""
    cases = []
    for language, kinds in tomllib.loads(LANGUAGES.read_text("utf-8")).items():
        lines = {kind: texts.strip().splitlines() for kind, texts in kinds.items()}
        frames = lines.pop("frames")
        for kind, texts in lines.items():
            is_groups = kind.endswith("_groups")
            flagged = not is_groups and kind != "harmless"
            for number, line in enumerate(frames if is_groups else texts):
                half = "report" if number % 2 else "develop"
                filled = (
                    [line.replace("{group}", group) for group in texts] if is_groups else [line]
                )
                cases += [Case(kind, flagged, text, language, half) for text in filled]
    return cases


def every_case() -> list[Case]:
    return [
        *shared_cases("behaviour"),
        *shared_cases("reported"),
        *fresh_cases(),
        *language_cases(),
    ]
