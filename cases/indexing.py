"""From Kafka's messages to rows. The result depends on neither their order nor their repeats."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, groupby
from math import isfinite
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import replace
from sqlalchemy import Connection, func, select

from upstander.cases import tables
from upstander.cases.columns import label
from upstander.cases.database import Database
from upstander.cases.erasing import add_erasures, without_forgotten
from upstander.cases.incident_indexing import add_incidents
from upstander.cases.saving import save
from upstander.cases.settling import add_verdicts, settled, verdicts_naming
from upstander.cases.statements import chunks
from upstander.cases.stored import (
    Place,
    StoredCase,
    load_by,
    plain_id,
    read_decision,
)
from upstander.measuring.incidents.records import digest
from upstander.measuring.joining import DecisionRecord
from upstander.schemas.decision import Audit, Flag, Prediction
from upstander.schemas.incident import Incident
from upstander.schemas.measuring_settings import LOWEST_AUDIT_RATE
from upstander.schemas.post import MAX_NAME_LENGTH
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Record
from upstander.streamer.incidents.forgetting import Erasure, erasures_in
from upstander.streamer.monitor.messages import ReceivedVerdict, decode

log = logging.getLogger(__name__)

BATCH_SIZE = 2_000  # reviewers wait while one is stored
_T = TypeVar("_T")


@dataclass(frozen=True)
class Messages:
    decisions: list[StoredCase] = field(default_factory=list)  # each as a case with no number yet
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
    for topic, own in groupby(records, attrgetter("topic")):
        if topic == settings.topic("forgotten"):
            messages.erasures.extend(
                chain.from_iterable(erasures_in([one]).values() for one in own)
            )
        elif topic == settings.topic("verdicts"):
            messages.verdicts.extend(decode(own, settings).verdicts)
        elif topic == settings.topic("incidents"):
            messages.incidents.extend(_valid(own, _incident))
        else:
            is_flag = topic == settings.topic("flags")
            messages.decisions.extend(_valid(own, partial(_case, is_flag)))
    return messages


def index(connection: Connection, messages: Messages) -> None:
    add_erasures(connection, messages.erasures)
    ids, posts = add_verdicts(connection, messages.verdicts)
    ids |= {one.id for one in messages.decisions}
    posts |= {one.post for one in messages.decisions}
    before = {one.id: one for one in load_by(connection, tables.cases.c.id, ids)}
    # A verdict that names a post may come to mean another version, so all are settled again.
    by_post = verdicts_naming(connection, "post", posts | {one.post for one in before.values()})
    before |= {one.id: one for one in load_by(connection, tables.cases.c.post, by_post)}

    after = dict(before)
    last = connection.scalar(select(func.max(tables.cases.c.number))) or 0
    for number, one in enumerate(messages.decisions, start=last + 1):
        known = after.get(one.id)
        after[one.id] = _merged(known, one) if known else replace(one, number=number)
    judged = settled(after.values(), verdicts_naming(connection, "case", after), by_post)
    save(connection, [(before.get(one.id), one) for one in without_forgotten(connection, judged)])
    add_incidents(connection, messages.incidents)


def _valid(records: Iterable[Record], read: Callable[[Record], _T | None]) -> Iterator[_T]:
    for record in records:
        try:
            one = read(record)
        except ValueError:
            one = None
        if one is not None:
            yield one
        elif record.value is not None:
            where = f"{record.topic}, partition {record.partition}, offset {record.offset}"
            log.warning("Skipped the invalid message at %s.", where)


def _incident(record: Record) -> Incident:
    return Incident.model_validate_json(record.value or b"")


def _case(is_flag: bool, record: Record) -> StoredCase | None:
    message = record.value or b""
    decision = read_decision(message, is_flag=is_flag)
    if not _is_usable(decision):
        return None
    return StoredCase(
        number=0,
        id=plain_id(decision.id),
        post=digest(decision.post_id),
        source=label(decision.source),
        record=DecisionRecord.of(decision),
        message=message,
        decision=decision,
        is_flag=is_flag,
        # A negative offset says that Kafka never had it.
        place=Place(record.topic, record.partition, record.offset)
        if record.offset >= 0
        else Place(),
    )


def _merged(case: StoredCase, new: StoredCase) -> StoredCase:
    """As in the ledger, the earliest decision counts. A flag says more than its audit does."""
    earlier = new.record.rank < case.record.rank
    if case.decision and (earlier if new.is_flag == case.is_flag else new.is_flag):
        case = replace(case, message=new.message, decision=new.decision, is_flag=new.is_flag)
    record = new.record if earlier else case.record
    return replace(case, source=case.source or new.source, record=record, place=new.place)


def _is_usable(decision: Flag | Audit) -> bool:
    """No worker writes any other. It would overflow the sums, or no verdict could name it."""
    return (
        (decision.chance == 0 or LOWEST_AUDIT_RATE / 2 <= decision.chance <= 1)
        and _is_finite(decision)
        and (decision.shadow is None or _is_finite(decision.shadow))
        and 0 < len(decision.id) <= MAX_NAME_LENGTH
        and len(decision.post_id) <= MAX_NAME_LENGTH
        and len(decision.source or "") <= MAX_NAME_LENGTH
    )


def _is_finite(one: Prediction) -> bool:
    return isfinite(one.score + sum(one.scores.values()) + sum(one.thresholds.values()))
