"""Writing reviewed posts to a file that `train` reads with no options."""

import csv
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import FeatureValue
from upstander.schemas.spreadsheets import never_a_formula


@dataclass(frozen=True)
class ReviewedPost:
    id: str
    text: str
    classes: list[str]
    sample_weight: float
    source: str | None
    community: str | None
    features: dict[str, FeatureValue] | None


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
