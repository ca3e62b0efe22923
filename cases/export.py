"""Every reviewed post that is kept, with its weight in the real traffic, in a file for `train`."""

import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from upstander.cases.database import Database
from upstander.cases.reviewed import all_reviewed, count_missing, edit_answers, reviewed_period
from upstander.cases.totals import totals
from upstander.measuring.reports.layouts import never_a_formula
from upstander.measuring.sample_weights import SampleWeights
from upstander.measuring.verdicts import VerdictRecord
from upstander.schemas.classes import OTHER_ABUSE, class_key, classes_named
from upstander.schemas.decision import StreamDecision
from upstander.schemas.errors import UpstanderError
from upstander.schemas.policy import BLOCKED_TERM
from upstander.schemas.post import FeatureValue


@dataclass(frozen=True)
class ReviewedPost:
    id: str
    text: str
    classes: list[str]
    sample_weight: float
    source: str | None
    community: str | None
    features: dict[str, FeatureValue] | None


class ReviewedPosts:
    """Iterates over the reviewed posts. Its counts are complete after that."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.expired = self.forgotten = self.without_text = self.other_text = 0  # left out
        self.unchecked = 0  # kept, though the post topics can't show that they were not edited

    def __iter__(self) -> Iterator[ReviewedPost]:
        database = self._database
        self.expired = count_missing(database)
        weights = SampleWeights(totals(database, *reviewed_period(database)))
        checks = edit_answers(database)
        for case in all_reviewed(database):
            assert case.verdict
            verdict = case.verdict.record
            meant = case.verdict.by_id or checks.get((case.number, verdict.time))
            if case.decision is None:
                self.forgotten += case.forgotten
                self.expired += not case.forgotten
            elif case.decision.text is None:
                self.without_text += 1
            elif meant is False:
                self.other_text += 1
            else:
                self.unchecked += meant is None
                yield _row(case.decision, verdict, weights.of(case.record, verdict))


def _row(decision: StreamDecision, verdict: VerdictRecord, weight: float) -> ReviewedPost:
    """Classes are spelt as the model's are. A blocked term is the policy's, and none to learn."""
    spelling = {class_key(name): name for name in decision.scores}
    spelling[class_key(BLOCKED_TERM)] = OTHER_ABUSE
    named = classes_named(verdict.classes)
    return ReviewedPost(
        id=decision.post_id,
        text=decision.text or "",
        classes=sorted({spelling.get(class_key(name), name) for name in named}),
        sample_weight=weight,
        source=decision.source,
        community=decision.community,
        features=decision.features,
    )


def write_export(posts: Iterable[ReviewedPost], file: Path) -> int:
    """Write JSON Lines or CSV, by the file's name, and return the number of rows.

    An earlier file is replaced only by a complete export that has rows.
    """
    write = {".jsonl": _write_lines, ".csv": _write_table}.get(file.suffix.lower())
    if write is None:
        raise UpstanderError(f"Can't tell the format of {file}; end its name in .jsonl or .csv.")
    try:
        with TemporaryDirectory(dir=file.parent, prefix=".export-") as folder:
            draft = Path(folder, file.name)
            with draft.open("w", encoding="utf-8", newline="") as stream:
                rows = write(posts, stream)
            if rows:
                draft.replace(file)
    except OSError as error:
        raise UpstanderError(f"Can't write {file}: {error.strerror}.") from None
    return rows


def _write_lines(posts: Iterable[ReviewedPost], stream: TextIO) -> int:
    rows = 0
    for post in posts:
        stream.write(json.dumps(asdict(post)) + "\n")
        rows += 1
    return rows


def _write_table(posts: Iterable[ReviewedPost], stream: TextIO) -> int:
    table, rows = csv.writer(stream), 0
    table.writerow(column.name for column in fields(ReviewedPost))
    for post in posts:
        table.writerow(map(_cell, asdict(post).values()))
        rows += 1
    return rows


def _cell(value: object) -> object:
    """Lists and features are JSON, and text is never a spreadsheet's formula."""
    if isinstance(value, list | dict):
        return json.dumps(value)
    return never_a_formula(value) if isinstance(value, str) else value
