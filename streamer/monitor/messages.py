"""A batch of messages from the monitor's three topics, decoded."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from upstander.measuring.joining import VerdictRecord
from upstander.schemas.decision import Audit, Flag, read_audit, read_flag
from upstander.schemas.errors import explain
from upstander.schemas.settings import Settings
from upstander.schemas.verdict import Verdict
from upstander.streamer.batches import Record

log = logging.getLogger(__name__)

TOPICS = ("flags", "audits", "verdicts")


class ReceivedVerdict(NamedTuple):
    message: Verdict
    record: VerdictRecord


@dataclass(frozen=True)
class MonitorMessages:
    flags: list[Flag] = field(default_factory=list)
    audits: list[Audit] = field(default_factory=list)
    verdicts: list[ReceivedVerdict] = field(default_factory=list)
    invalid: list[Record] = field(default_factory=list)


def monitored_topics(settings: Settings) -> list[str]:
    return [settings.topic(name) for name in TOPICS]


def decode(records: Iterable[Record], settings: Settings) -> MonitorMessages:
    """Decode a batch. Invalid messages are set aside, and the first one's offset is logged."""
    flags, audits, _ = monitored_topics(settings)
    messages = MonitorMessages()
    for record in records:
        if record.value is None:
            continue
        try:
            if record.topic == flags:
                messages.flags.append(read_flag(record.value))
            elif record.topic == audits:
                messages.audits.append(read_audit(record.value))
            else:
                verdict = Verdict.model_validate_json(record.value)
                place = record.timestamp, record.partition, record.offset
                said = tuple(verdict.classes), verdict.source or "", verdict.withdrawn
                kept = VerdictRecord(*place, *said)
                messages.verdicts.append(ReceivedVerdict(verdict, kept))
        except ValueError as error:
            if not messages.invalid:
                where = f"{record.topic}, partition {record.partition}, offset {record.offset}"
                log.warning("Skipped the message at %s (%s).", where, explain(error))
            messages.invalid.append(record)
    return messages
