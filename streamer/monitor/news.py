"""A batch of messages from the monitor's three topics, decoded."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from upstander.measuring.joining import Ruling
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.errors import explain
from upstander.schemas.settings import Settings
from upstander.schemas.verdict import Verdict
from upstander.streamer.batches import Record

log = logging.getLogger(__name__)

TOPICS = ("flags", "audits", "verdicts")


class Given(NamedTuple):
    verdict: Verdict
    ruling: Ruling


@dataclass(frozen=True)
class News:
    flags: list[Flag] = field(default_factory=list)
    audits: list[Audit] = field(default_factory=list)
    verdicts: list[Given] = field(default_factory=list)
    invalid: list[Record] = field(default_factory=list)


def monitored_topics(settings: Settings) -> list[str]:
    return [settings.topic(name) for name in TOPICS]


def decode(records: Iterable[Record], settings: Settings) -> News:
    """A message that breaks its contract is set aside. It stays in its topic, to be looked up."""
    flags, audits, _ = monitored_topics(settings)
    news = News()
    for record in records:
        if record.value is None:
            continue
        try:
            if record.topic == flags:
                news.flags.append(Flag.model_validate_json(record.value))
            elif record.topic == audits:
                news.audits.append(Audit.model_validate_json(record.value))
            else:
                verdict = Verdict.model_validate_json(record.value)
                place = record.timestamp, record.partition, record.offset
                news.verdicts.append(Given(verdict, Ruling(*place, tuple(verdict.classes))))
        except ValidationError as error:
            if not news.invalid:
                where = f"{record.topic}, partition {record.partition}, offset {record.offset}"
                log.warning("Skipped the message at %s (%s).", where, explain(error))
            news.invalid.append(record)
    return news
