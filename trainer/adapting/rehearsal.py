"""Harmless sentences about groups of people, which every adaptation must go on passing."""

import tomllib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from upstander.schemas.post import Post
from upstander.trainer.adapting.base import Base
from upstander.trainer.data.dataset import Dataset, numbered
from upstander.trainer.reading import PostBatch

_SENTENCES = Path(__file__).with_name("rehearsal.toml")


def rehearsal_rows(base: Base, classes: tuple[str, ...], languages: Collection[str]) -> Dataset:
    """Those that the base passes. Sentences of one frame count as duplicates of each other."""
    sentences = [
        (frame, frame.format(group.strip()))
        for name, part in tomllib.loads(_SENTENCES.read_text("utf-8")).items()
        if name.partition("-")[0] in languages
        for frame in part["frames"].splitlines()
        for group in part["groups"].split(",")
    ]
    count = len(sentences)
    posts = [Post(text=text) for _, text in sentences]
    rows = Dataset.of([PostBatch(posts, [()] * count, [1.0] * count, [""] * count)], classes)
    rows = replace(rows, duplicate_ids=numbered(frame for frame, _ in sentences))
    return rows.take(~np.any(base.flags(rows), axis=1))
