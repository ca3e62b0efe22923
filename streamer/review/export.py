"""Exporting reviewed posts, with their text from Kafka and their verdicts from the ledger."""

import csv
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from upstander.measuring.sample_weights import SampleWeights
from upstander.measuring.thresholds import ALL
from upstander.schemas.decision import StreamDecision
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import redis_errors
from upstander.streamer import cluster
from upstander.streamer.monitor.queries import complete_ledger
from upstander.streamer.review.reader import CLOCK_SLACK_SECONDS, MessageReader


@dataclass(frozen=True)
class ReviewedPost:
    id: str
    text: str
    classes: list[str]
    sample_weight: float


class ReviewedPosts:
    """Iterates over the window's reviewed posts. The counts of skipped posts are set after it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.without_text = self.expired = 0

    def __iter__(self) -> Iterator[ReviewedPost]:
        with redis_errors(), cluster.reader(self._settings) as consumer:
            ledger = complete_ledger(self._settings)
            window = ledger.window(settled=False)
            totals = ledger.totals(window)
            weights = SampleWeights(totals)
            found: set[str] = set()
            since = window.start - CLOCK_SLACK_SECONDS
            reader = MessageReader(consumer, self._settings, ["audits", "flags"], since)
            for messages in reader.read():
                decisions: list[StreamDecision] = [*messages.audits, *messages.flags]
                entries = ledger.entries(decision.id for decision in decisions)
                for decision in decisions:
                    record, verdict = entries[decision.id].decision, entries[decision.id].verdict
                    if not record or not verdict or record.time // 1000 not in window:
                        continue
                    if decision.id in found:
                        continue
                    found.add(decision.id)
                    if decision.text is None:
                        self.without_text += 1
                    else:
                        classes = sorted({name.casefold() for name in verdict.classes})
                        weight = weights.of(record, verdict)
                        yield ReviewedPost(decision.post_id, decision.text, classes, weight)
        reviewed = sum(sums.reviewed for key, sums in totals.items() if key.class_ == ALL)
        self.expired = max(reviewed - len(found), 0)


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
    table.writerow(["id", "text", "classes", "sample_weight"])
    for post in posts:
        classes = json.dumps(post.classes)
        table.writerow(
            [_escape_formula(post.id), _escape_formula(post.text), classes, post.sample_weight]
        )
        rows += 1
    return rows


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
