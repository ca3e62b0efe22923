"""A database of made-up cases, as a busy platform would have after 13 months. It is kept in .cache.

Three in ten have a verdict, and are spread over all the days. The rest wait, from the last four
weeks. One in twenty is an audit. There are 12 languages, 1,000 communities and 2,000 open
incidents, of which the worst 50 have as many posts as an incident can list.
"""

import random
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any

import psycopg

from harness.cases import incident, record
from starter import CACHE
from upstander.cases.columns import metadata
from upstander.cases.ingest import apply_messages, decode_messages
from upstander.cases.statements import chunks
from upstander.cases.store import open_database
from upstander.schemas.messages import MAX_LISTED
from upstander.schemas.records import Record
from upstander.schemas.settings import Settings

CLASSES = ("insult", "profanity", "identity_attack", "sexual_harassment", "threat", "self_harm")
LANGUAGES = ("en", "es", "pt", "de", "fr", "ja", "ru", "tr", "it", "ar", "hi", "zh")
_DAY = 86_400
_FRESH_DAYS = 7  # after this, its oldest cases would begin to expire
_SYLLABLES = [a + b for a in "bdfghklmnprstvwz" for b in "aeiou"]


def stored_cases(count: int) -> Path:
    """An SQLite file, which the caller must copy before using it."""
    file = CACHE / f"cases-{count}.sqlite"
    if not file.exists() or time.time() - file.stat().st_mtime > _FRESH_DAYS * _DAY:
        draft = file.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        with open_database(Settings(database=f"sqlite:///{draft}")) as database:
            print(f"Making {count:,} cases, once.", file=sys.stderr)
            for batch in chunks(_records(count, database.settings), 5_000):
                with database.writing() as connection:
                    apply_messages(connection, decode_messages(batch, database.settings))
        draft.replace(file)
    return file


def copy_to_postgres(file: Path, url: str) -> None:
    with (
        open_database(Settings(database=url)),
        open_database(Settings(database=f"sqlite:///{file}")),
    ):
        pass  # so that both have today's tables
    with closing(sqlite3.connect(file)) as source, psycopg.connect(url, autocommit=True) as target:
        target.execute("DELETE FROM store")
        for table in metadata.sorted_tables:
            names = ", ".join(f'"{column.name}"' for column in table.columns)
            with target.cursor().copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
                for row in source.execute(f"SELECT {names} FROM {table.name}"):
                    copy.write_row(row)
        target.execute("VACUUM ANALYZE")


def _records(count: int, settings: Settings) -> Iterator[Record]:
    made, now, reviewed = MadeUpFlags(), time.time(), count * 3 // 10
    sizes = [MAX_LISTED] * (count // 20_000) + [5] * (count // 500 - count // 20_000)
    loose = count - sum(sizes)
    for number in range(loose):
        is_old = number < reviewed
        days = (
            392 * (1 - number / reviewed) if is_old else 28 * (loose - number) / (loose - reviewed)
        )
        message = made.decision(now - 3_600 - days * _DAY)
        if is_old:
            yield record(settings, "verdicts", made.verdict(message))
        yield record(settings, "flags" if message["classes"] else "audits", message)
    for number, size in enumerate(sizes):
        start = now - 3_600 - made.draw.random() * 7 * _DAY
        flags = [made.flag(start + n, target=f"victim{number}") for n in range(size)]
        yield from (record(settings, "flags", flag) for flag in flags)
        severity = "high" if size == MAX_LISTED else "medium"
        yield record(settings, "incidents", incident(f"i{number}", flags, severity=severity))


class MadeUpFlags:
    def __init__(self, seed: int = 0) -> None:
        self.draw = draw = random.Random(seed)
        self._words = ["".join(draw.choices(_SYLLABLES, k=2 + n % 2)) for n in range(20_000)]
        self._zipf = list(accumulate(1 / n for n in range(1, len(self._words) + 1)))

    def decision(self, at: float) -> dict[str, Any]:
        """One in twenty is an audit, and most of those were not flagged."""
        if self.draw.random() > 0.05:
            return self.flag(at)
        audit = self.flag(at, audited=True)
        if self.draw.random() < 0.8:
            score = self.draw.betavariate(1, 8) / 2
            scores = dict.fromkeys(CLASSES, score)
            audit |= {"score": score, "scores": scores, "classes": [], "flagged": False}
        return audit

    def flag(self, at: float | str, **more: object) -> dict[str, Any]:
        draw = self.draw
        score, [name] = draw.uniform(0.5, 1), draw.choices(CLASSES, (50, 30, 10, 6, 3, 1))
        return {
            "id": draw.randbytes(16).hex(),
            "post_id": str(draw.getrandbits(60)),
            "source": "posts",
            "text": " ".join(draw.choices(self._words, cum_weights=self._zipf, k=20)),
            "author": f"user{self._skewed(200_000)}",
            "target": f"user{self._skewed(200_000)}",
            "thread": f"thread{self._skewed(300_000)}",
            "language": LANGUAGES[self._skewed(len(LANGUAGES))],
            "community": f"community{self._skewed(1_000)}",
            "created_at": at,
            "decided_at": at,
            "model": "0123456789ab",
            "score": score,
            "scores": {
                class_: score if class_ == name else draw.random() / 4 for class_ in CLASSES
            },
            "thresholds": dict.fromkeys(CLASSES, 0.5),
            "classes": [name],
            "evidence": [{"start": 0, "end": 4, "class": name}],
            "chance": 0.01,
            "audited": False,
            "flagged": True,
            **more,
        }

    def verdict(self, decision: dict[str, Any]) -> dict[str, Any]:
        classes = decision["classes"] or ["insult"]
        return {
            "id": decision["id"],
            "classes": classes * (self.draw.random() < decision["score"]),
            "reviewer": f"reviewer{self._skewed(20)}",
            "at": decision["decided_at"] + 600,
        }

    def _skewed(self, count: int) -> int:
        """A few are very common, as on any platform."""
        return int(count * self.draw.random() ** 4)
