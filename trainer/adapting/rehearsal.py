"""Clear sentences, such as friendly ones about groups of people, that a model must keep right."""

import tomllib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from upstander.schemas.post import Post
from upstander.trainer.adapting.base import Base
from upstander.trainer.adapting.tasks import general_class
from upstander.trainer.data.dataset import Dataset, numbered
from upstander.trainer.reading import PostBatch

_SENTENCES = Path(__file__).with_name("rehearsal.toml")


def rehearsal_rows(base: Base, classes: tuple[str, ...], languages: Collection[str]) -> Dataset:
    """Those that the base gets right, labelled as it flags them.

    The sentences of one frame count as duplicates of each other.
    """
    sentences = [
        (frame, frame.format(group.strip()), part.get("abusive", False))
        for name, part in tomllib.loads(_SENTENCES.read_text("utf-8")).items()
        if name.partition("-")[0] in languages
        for frame in part["frames"].splitlines()
        for group in part["groups"].split(",")
    ]
    count, posts = len(sentences), [Post(text=text) for _, text, _ in sentences]
    rows = Dataset.of([PostBatch(posts, [()] * count, [1.0] * count, [""] * count)], classes)
    abusive, flags = np.array([one for *_, one in sentences], np.bool_), base.flags(rows)
    labels = dict(zip(base.classes, flags.T, strict=True))
    if general := general_class(classes):
        labels.setdefault(general, abusive)
    rows = replace(
        rows,
        truth=np.column_stack([labels.get(name, np.zeros_like(abusive)) for name in classes]),
        duplicate_ids=numbered(frame for frame, *_ in sentences),
    )
    return rows.take((flags.any(axis=1) == abusive) & (rows.abusive == abusive))
