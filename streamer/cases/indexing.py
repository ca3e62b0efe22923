"""From Kafka's messages to rows. The result depends on neither their order nor their repeats."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import NamedTuple

from pydantic import ValidationError
from sqlalchemy import Connection, func, select

from upstander.measuring.incidents.records import digest
from upstander.measuring.joining import DecisionRecord
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.incident import Incident
from upstander.schemas.measuring_settings import LOWEST_AUDIT_RATE
from upstander.schemas.post import MAX_NAME_LENGTH
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Record
from upstander.streamer.cases import tables
from upstander.streamer.cases.columns import label
from upstander.streamer.cases.database import Database
from upstander.streamer.cases.erasing import add_erasures, without_forgotten
from upstander.streamer.cases.incident_indexing import add_incidents
from upstander.streamer.cases.saving import save
from upstander.streamer.cases.settling import add_verdicts, settled, verdicts_naming
from upstander.streamer.cases.statements import chunks
from upstander.streamer.cases.stored import (
    Place,
    StoredCase,
    load_by,
    plain_id,
)
from upstander.streamer.incidents.forgetting import Erasure, erasures_in
from upstander.streamer.monitor.messages import ReceivedVerdict, decode

log = logging.getLogger(__name__)

BATCH_SIZE = 500


class _Received(NamedTuple):
    decision: Flag | Audit
    record: DecisionRecord
    message: bytes | None
    place: Place


@dataclass(frozen=True)
class Messages:
    decisions: list[_Received] = field(default_factory=list)
    verdicts: list[ReceivedVerdict] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    erasures: list[Erasure] = field(default_factory=list)


def index_records(database: Database, records: Iterable[Record]) -> None:
    """Take in messages without moving the offsets, as for those that did not come from Kafka."""
    for some in chunks(records, BATCH_SIZE):
        messages = decoded(some, database.settings)
        with database.writing() as connection:
            index(connection, messages)


def decoded(records: Iterable[Record], settings: Settings) -> Messages:
    """An invalid message is logged and left out."""
    messages = Messages()
    for record in records:
        if record.topic == settings.topic("forgotten"):
            messages.erasures.extend(erasures_in([record]).values())
        elif record.topic == settings.topic("incidents"):
            try:
                messages.incidents.append(Incident.model_validate_json(record.value or b""))
            except ValidationError:
                _log_skipped(record)
        else:
            one = decode([record], settings)
            messages.verdicts.extend(one.verdicts)
            for decision in one.flags or one.audits:
                if not _is_usable(decision):
                    _log_skipped(record)
                    continue
                # A negative offset says that Kafka never had it.
                place = Place(record.topic, record.partition, record.offset)
                kept = DecisionRecord.of(decision), record.value
                messages.decisions.append(
                    _Received(decision, *kept, place if record.offset >= 0 else Place())
                )
    return messages


def index(connection: Connection, messages: Messages) -> None:
    add_erasures(connection, messages.erasures)
    ids, posts = add_verdicts(connection, messages.verdicts)
    ids |= {plain_id(one.decision.id) for one in messages.decisions}
    posts |= {digest(one.decision.post_id) for one in messages.decisions}
    before = {one.id: one for one in load_by(connection, tables.cases.c.id, ids)}
    # A verdict that names a post may come to mean another version, so all are settled again.
    by_post = verdicts_naming(connection, "post", posts | {one.post for one in before.values()})
    before |= {one.id: one for one in load_by(connection, tables.cases.c.post, by_post)}

    after = dict(before)
    last = connection.scalar(select(func.max(tables.cases.c.number))) or 0
    for number, received in enumerate(messages.decisions, start=last + 1):
        name = plain_id(received.decision.id)
        after[name] = _merged(after.get(name), received, number)
    judged = settled(after.values(), verdicts_naming(connection, "case", after), by_post)
    save(connection, [(before.get(one.id), one) for one in without_forgotten(connection, judged)])
    add_incidents(connection, messages.incidents)


def _merged(case: StoredCase | None, received: _Received, number: int) -> StoredCase:
    """As in the ledger, the earliest decision counts. A flag says more than its audit does."""
    decision, record, message, place = received
    source = label(decision.source)
    if case is None:
        post = digest(decision.post_id)
        return StoredCase(
            number, plain_id(decision.id), post, source, record, message, decision, place
        )
    earlier = record.rank < case.record.rank
    is_flag, was_flag = isinstance(decision, Flag), isinstance(case.decision, Flag)
    if case.decision and (earlier if is_flag == was_flag else is_flag):
        case = replace(case, message=message, decision=decision)
    record = record if earlier else case.record
    return replace(case, source=case.source or source, record=record, place=place)


def _is_usable(decision: Flag | Audit) -> bool:
    """No worker writes any other. It would overflow the sums, or no verdict could name it."""
    numbers = (
        number
        for one in filter(None, (decision, decision.shadow))
        for number in (one.score, *one.scores.values(), *one.thresholds.values())
    )
    names = decision.id, decision.post_id, decision.source or ""
    return (
        (decision.chance == 0 or LOWEST_AUDIT_RATE / 2 <= decision.chance <= 1)
        and all(map(isfinite, numbers))
        and bool(decision.id)
        and max(map(len, names)) <= MAX_NAME_LENGTH
    )


def _log_skipped(record: Record) -> None:
    where = f"{record.topic}, partition {record.partition}, offset {record.offset}"
    log.warning("Skipped the invalid message at %s.", where)
