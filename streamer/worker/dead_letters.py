"""Writing dead letters."""

import logging
from base64 import b64encode
from collections.abc import Sequence
from datetime import UTC, datetime

from upstander.schemas.dead_letter import DeadLetter
from upstander.schemas.errors import UpstanderError
from upstander.schemas.post import MAX_POST_BYTES
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Deliver, OutgoingMessage
from upstander.streamer.decoding import Failure

log = logging.getLogger(__name__)

_MAX_DETAIL_LENGTH = 200
_MAX_PAYLOAD_BYTES = 2 * MAX_POST_BYTES


async def send_dead_letters(
    failures: Sequence[Failure], settings: Settings, deliver: Deliver
) -> None:
    """Deliver a dead letter for each failure, halving its payload until the topic takes it."""
    first, topic = failures[0], settings.topic("dead-letters")
    log.warning(
        "%d to the dead letters; the first is %s (%s), at offset %d of %s partition %d.",
        len(failures),
        first.reason,
        first.detail,
        first.record.offset,
        first.record.topic,
        first.record.partition,
    )
    most = _MAX_PAYLOAD_BYTES if settings.include_text else 0
    waiting = [(failure, (failure.record.value or b"")[:most]) for failure in failures]
    while waiting:
        refused = await deliver([_letter(topic, *one) for one in waiting])
        origins = {id(output.origin) for output in refused}
        waiting = [one for one in waiting if id(one[0].record) in origins]
        if not all(payload for _, payload in waiting):
            raise UpstanderError(
                f"{topic} refuses even an empty dead letter; raise its max.message.bytes."
            )
        waiting = [(failure, payload[: len(payload) // 2]) for failure, payload in waiting]


def _letter(topic: str, failure: Failure, payload: bytes) -> OutgoingMessage:
    record, size = failure.record, len(failure.record.value or b"")
    letter = DeadLetter(
        reason=failure.reason,
        detail=failure.detail[:_MAX_DETAIL_LENGTH],
        topic=record.topic,
        partition=record.partition,
        offset=record.offset,
        timestamp=record.timestamp,
        failed_at=datetime.now(UTC),
        size=size,
        payload=b64encode(payload).decode(),
        cut=len(payload) < size,
    )
    return OutgoingMessage(topic, letter.origin.encode(), letter.model_dump_json().encode(), record)
