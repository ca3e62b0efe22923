"""A row of `cases`, decoded. Unlike a `Case`, it hides nothing, so it stays in this folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import msgspec
from pydantic import TypeAdapter
from sqlalchemy import Column, ColumnElement, Connection, Row, select

from upstander.cases.columns import from_ms, storable
from upstander.cases.model import Case, GivenVerdict, Note
from upstander.cases.statements import Values, among, chunks
from upstander.cases.tables import cases, notes
from upstander.measuring.incidents.records import digest
from upstander.measuring.joining import DecisionRecord, LedgerEntry, VerdictRecord
from upstander.schemas.decision import Audit, Flag, read_audit, read_flag
from upstander.schemas.policy import BLOCKED_TERM

_PLAIN_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class StoredVerdict(NamedTuple):
    record: VerdictRecord
    reviewer: str | None
    by_id: bool

    def given(self) -> GivenVerdict:
        return GivenVerdict(self.record.classes, self.reviewer, from_ms(self.record.time))


class Place(NamedTuple):
    """Where Kafka has a message. All is None if that is not known."""

    topic: str | None = None
    partition: int | None = None
    offset: int | None = None


RECORD = msgspec.json.Decoder(DecisionRecord)
VERDICT = TypeAdapter(StoredVerdict)


class StoredCase(msgspec.Struct, frozen=True, gc=False):
    number: int
    id: str
    post: str
    source: str
    record: DecisionRecord
    message: bytes | None
    decision: Flag | Audit | None
    is_flag: bool  # whether the message is one
    place: Place
    forgotten: bool = False
    verdict: StoredVerdict | None = None
    passed_by: str | None = None

    @property
    def audit(self) -> bool:
        return self.record.audit_chance is not None

    @property
    def blind(self) -> bool:
        return self.audit and self.verdict is None

    @property
    def entry(self) -> LedgerEntry:
        return LedgerEntry(self.record, self.verdict.record if self.verdict else None)

    @classmethod
    def from_row(cls, row: Row[Any]) -> Self:
        return cls(
            number=row.number,
            id=row.id,
            post=row.post,
            source=row.source,
            record=RECORD.decode(row.record),
            message=row.message,
            decision=read_decision(row.message, is_flag=row.is_flag) if row.message else None,
            is_flag=row.is_flag,
            place=Place(row.topic, row.partition, row.offset),
            forgotten=row.forgotten,
            verdict=VERDICT.validate_json(row.verdict) if row.verdict else None,
            passed_by=row.passed_by,
        )

    def to_row(self) -> Values:
        record, verdict, place = self.record, self.verdict, self.place
        return {
            "number": self.number,
            "id": self.id,
            "post": self.post,
            "source": self.source,
            "time": record.time,
            "record": msgspec.json.encode(record).decode(),
            "models": models_key(one.model for one in record.predictions) if self.audit else None,
            "message": self.message,
            "is_flag": self.is_flag,
            "forgotten": self.forgotten,
            "topic": place.topic,
            "partition": place.partition,
            "offset": place.offset,
            "verdict": VERDICT.dump_json(verdict).decode() if verdict else None,
            "reviewed_at": max(verdict.record.time, record.time) if verdict else None,
            "passed_by": self.passed_by and storable(self.passed_by),
        }


def read_decision(message: bytes, *, is_flag: bool) -> Flag | Audit:
    """One reader for storing and for loading, so that no stored message fails to load."""
    return read_flag(message) if is_flag else read_audit(message)


def plain_id(written: str) -> str:
    """Our own ids are kept as they are. Anything else that comes as one is hashed."""
    return written if _PLAIN_ID.fullmatch(written) else digest(written)


def models_key(versions: Iterable[str]) -> str:
    return digest(" ".join(sorted(versions)))


def load(connection: Connection, *conditions: ColumnElement[bool]) -> list[StoredCase]:
    return list(map(StoredCase.from_row, connection.execute(select(cases).where(*conditions))))


def load_by(connection: Connection, column: Column[Any], keys: Iterable[Any]) -> list[StoredCase]:
    return load(connection, among(connection, column, keys))


def shown(connection: Connection, stored: Sequence[StoredCase]) -> list[Case]:
    """These cases as a reviewer may see them. One that has lost its text and names is left out."""
    written = defaultdict(list)
    for some in chunks(one.number for one in stored):
        query = select(notes).where(notes.c.number.in_(some)).order_by(notes.c.id)
        for row in connection.execute(query):
            written[row.number].append(Note(row.by, row.at, row.text))
    return [
        Case(
            id=one.id,
            post_id=decision.post_id,
            text=decision.text,
            language=decision.language,
            community=decision.community,
            choices=tuple(name for name in decision.scores if name != BLOCKED_TERM),
            audit=one.audit,
            decision=None if one.blind else decision,
            verdict=one.verdict.given() if one.verdict else None,
            passed_by=one.passed_by,
            notes=tuple(written[one.number]),
        )
        for one in stored
        if (decision := one.decision)
    ]


def shown_by_number(connection: Connection, numbers: Sequence[int]) -> list[Case]:
    """In the order given. Any that is an audit with no verdict is left out."""
    found = {one.number: one for one in load_by(connection, cases.c.number, numbers)}
    listed = [one for number in numbers if (one := found.get(number)) and not one.blind]
    return shown(connection, listed)
