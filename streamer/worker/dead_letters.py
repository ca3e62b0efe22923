"""Writing dead letters."""

import logging
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from upstander.schemas.dead_letter import DeadLetter, Reason
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import MAX_POST_BYTES
from upstander.streamer.batches import Deliver, OutgoingMessage, Record

log = logging.getLogger(__name__)

_MAX_DETAIL_LENGTH = 200


@dataclass(frozen=True)
class Failure:
    record: Record
    reason: Reason
    detail: str
    max_payload: int = 2 * MAX_POST_BYTES  # for the payload, in bytes

    def output(self, topic: str) -> OutgoingMessage:
        record, message = self.record, self.record.value or b""
        letter = DeadLetter(
            reason=self.reason,
            detail=self.detail[:_MAX_DETAIL_LENGTH],
            topic=record.topic,
            partition=record.partition,
            offset=record.offset,
            timestamp=record.timestamp,
            failed_at=datetime.now(UTC),
            size=len(message),
            payload=b64encode(message[: self.max_payload]).decode(),
            cut=len(message) > self.max_payload,
        )
        key = f"{record.topic}:{record.partition}:{record.offset}"
        return OutgoingMessage(topic, key.encode(), letter.model_dump_json().encode(), record)

    def halved(self) -> "Failure":
        return replace(self, max_payload=min(self.max_payload, len(self.record.value or b"")) // 2)


async def send_dead_letters(failures: Sequence[Failure], topic: str, deliver: Deliver) -> None:
    """Deliver a dead letter for each failure, halving its payload until the topic takes it."""
    first = failures[0]
    log.warning(
        "%d to the dead letters; the first is %s, at offset %d of %s partition %d.",
        len(failures),
        first.reason,
        first.record.offset,
        first.record.topic,
        first.record.partition,
    )
    while failures:
        refused = await deliver([failure.output(topic) for failure in failures])
        origins = {id(output.origin) for output in refused}
        failures = [failure for failure in failures if id(failure.record) in origins]
        if any(failure.max_payload == 0 for failure in failures):
            raise UpstanderError(
                f"{topic} refuses even an empty dead letter; raise its max.message.bytes."
            )
        failures = [failure.halved() for failure in failures]
