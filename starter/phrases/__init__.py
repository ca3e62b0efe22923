"""Model-written, model-labelled sentences for what the public corpora have too little of."""

import random
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from starter.labels import CLASSES, OUTPUTS, labelled

_SLOT = re.compile(r"\{(\w+)\}")
_CHOICE = re.compile(r"\(([^()]*)\)")


def written_posts(draw: random.Random) -> pd.DataFrame:
    parts = []
    for file, unnamed in (("abusive", CLASSES[2:4]), ("harmless", OUTPUTS)):
        for kind, entry in _read(file).items():
            templates = entry["templates"].strip().splitlines()
            texts = [
                _dressed(fill(draw.choice(templates), draw), draw) for _ in range(entry["rows"])
            ]
            labels = dict.fromkeys(unnamed, 0.0) | entry.get("labels", {})
            parts.append(labelled(f"written {kind}", pd.Series(texts), **labels))
    return pd.concat(parts, ignore_index=True)


def fill(template: str, draw: random.Random) -> str:
    while _CHOICE.search(template):
        template = _CHOICE.sub(lambda choice: draw.choice(choice[1].split("|")), template)
    while _SLOT.search(template):
        template = _SLOT.sub(lambda slot: draw.choice(fillers(slot[1])), template)
    return re.sub(r"\ba (?=[aeio])", "an ", " ".join(template.split()))


@cache
def fillers(slot: str) -> list[str]:
    return [" ".join(filler.split()) for filler in _read("slots")[slot].split(",")]


@cache
def identity_words() -> frozenset[str]:
    names = (name.lower() for slot in ("kind_of", "group") for name in fillers(slot))
    words = {name for name in names if name.isalpha()} | {"jew", "woman", "girl", "man", "islam"}
    return frozenset(words | {f"{word}s" for word in words})


def _dressed(text: str, draw: random.Random) -> str:
    """The same openers and closers go round both sides, so that they tell the model nothing."""
    opener = "{opener}(,|) " if draw.random() < 0.25 else ""
    closer = "(,|) {closer}" if draw.random() < 0.2 else ""
    return fill(f"{opener}{text}{closer}", draw)


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))
