"""What a correction learns: which classes, in which languages, and from which rows."""

import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from upstander.schemas.classes import class_key, is_urgent
from upstander.schemas.post import Post
from upstander.trainer.adaptation.base import Base
from upstander.trainer.dataset import Dataset, numbered
from upstander.trainer.reader import PostBatch

_OVERALL = -1  # the last of a base's outputs
_LANGUAGE_SHARE = 0.05
_ABUSIVE_ROWS_OF_A_LANGUAGE = 30
_FLAGGED_ROWS_OF_A_CLASS = 10
_ANY_ABUSE = re.compile(
    "(is ?)?(abus(e|ive)|toxic(ity)?|(cyber ?)?bully(ing)?|harassment|offensive|harmful|unsafe"
    "|inappropriate|violation|flagged|removed|rejected|bad)"
)
_SENTENCES = Path(__file__).with_name("rehearsal.toml")


@dataclass(frozen=True)
class Task:
    """Classes that exclude each other, and are learnt together from one output of the base."""

    classes: tuple[str, ...]
    start: int

    @property
    def corrects_a_class(self) -> bool:
        return self.start != _OVERALL


def tasks_of(data: Dataset, base: Base) -> list[Task]:
    """Group the file's classes. Each of the base's is alone, so that it can be left as it is."""
    known = [Task((n,), base.classes.index(n)) for n in data.classes if n in base.classes]
    is_new = ~np.isin(data.classes, base.classes)
    new = tuple(name for name in data.classes if name not in base.classes)
    together = len(new) > 1 and data.truth[:, is_new].sum(axis=1).max() <= 1
    return known + [Task(names, _OVERALL) for names in ([new] if together else zip(new))]


def unlabelled(data: Dataset, base: Base, name: str) -> NDArray[np.bool_]:
    """Rows that say nothing of a class: the base flags them for it, and their label is another.

    A moderator who marks a threat as an insult has not said that it is no threat.
    """
    if name not in base.classes:
        return np.zeros(len(data), np.bool_)
    named = data.truth[:, data.classes.index(name)]
    return np.asarray(base.flags(data)[:, base.classes.index(name)] & data.abusive & ~named)


def languages_taught(data: Dataset, base: Base) -> tuple[str, ...]:
    codes = base.scores(data).languages
    rows, abusive = Counter(codes.tolist()), Counter(codes[data.abusive].tolist())
    return tuple(
        code
        for code, count in rows.most_common()
        if count >= _LANGUAGE_SHARE * len(data) or abusive[code] >= _ABUSIVE_ROWS_OF_A_LANGUAGE
    )


def general_class(classes: Iterable[str]) -> str | None:
    """The file's class for abuse of any kind, such as `toxic`, or a plain yes."""
    return next((name for name in classes if _ANY_ABUSE.fullmatch(class_key(name))), None)


def overruled_classes(data: Dataset, base: Base) -> list[str]:
    """The base's classes that a general class speaks for, having judged enough of their flags.

    An urgent class costs too much to miss, so only its own labels move it.
    """
    if general_class(data.classes) is None:
        return []
    flags = base.flags(data).sum(axis=0)
    return [
        name
        for name, count in zip(base.classes, flags, strict=True)
        if count >= _FLAGGED_ROWS_OF_A_CLASS and not is_urgent(name) and name not in data.classes
    ]


def rehearsal_rows(base: Base, classes: tuple[str, ...], languages: Collection[str]) -> Dataset:
    """Clear sentences, such as friendly ones about groups of people, that must stay right.

    They are those that the base gets right, labelled as it flags them. The sentences of one frame
    count as duplicates of each other.
    """
    sentences = [
        (frame, frame.format(group.strip()), part.get("abusive", False))
        for name, part in tomllib.loads(_SENTENCES.read_text("utf-8")).items()
        if name.partition("-")[0] in languages
        for frame in part["frames"].splitlines()
        for group in part["groups"].split(",")
    ]
    count, posts = len(sentences), [Post(text=text) for _, text, _ in sentences]
    rows = Dataset.of(PostBatch(posts, [()] * count, [1.0] * count, [""] * count), classes)
    abusive, flags = np.array([label for *_, label in sentences], np.bool_), base.flags(rows)
    labels = dict(zip(base.classes, flags.T, strict=True))
    if general := general_class(classes):
        labels.setdefault(general, abusive)
    rows = replace(
        rows,
        truth=np.column_stack([labels.get(name, np.zeros_like(abusive)) for name in classes]),
        duplicate_ids=numbered(frame for frame, *_ in sentences),
    )
    return rows.take((flags.any(axis=1) == abusive) & (rows.abusive == abusive))
