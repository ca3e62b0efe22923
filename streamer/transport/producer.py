"""Producing messages, and retrying until the broker confirms them."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Self

from aiokafka import AIOKafkaProducer, errors
from murmurhash2 import murmurhash2

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.streamer.batches import OutgoingMessage
from upstander.streamer.cluster import client_options
from upstander.streamer.transport.aiokafka_fixes import fix_aiokafka

log = logging.getLogger(__name__)

_BATCH_BYTES = 900_000  # under Kafka's default limit
_MAX_PAUSE_SECONDS = 3.0
_KAFKA_SEED = 0x9747B28C

fix_aiokafka()


class InvalidRecord(errors.BrokerResponseError):  # type: ignore[misc]
    """aiokafka lacks this error code, and would report it as a retriable unknown error."""

    errno = 87


errors.kafka_errors[InvalidRecord.errno] = InvalidRecord
# These are about the records themselves, so no retry can help.
_REFUSALS = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError, InvalidRecord)


def partition_of(key: bytes, partitions: int) -> int:
    """The partition that Kafka's Java client would choose."""
    return int(murmurhash2(key, _KAFKA_SEED) & 0x7FFFFFFF) % partitions


class RetryingProducer:
    """It is not idempotent, because aiokafka's idempotent mode stops after one refused batch."""

    def __init__(
        self, settings: ConnectionSettings, on_retry: Callable[[], None] = lambda: None
    ) -> None:
        self._on_retry = on_retry
        self._producer = AIOKafkaProducer(
            **client_options(settings),
            acks="all",
            max_batch_size=_BATCH_BYTES,
            request_timeout_ms=15_000,
            metadata_max_age_ms=30_000,
        )

    async def __aenter__(self) -> Self:
        await self._producer.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._producer.stop()

    async def deliver(self, outputs: Sequence[OutgoingMessage]) -> list[OutgoingMessage]:
        """Send until the broker confirms or refuses each message, and return the refused."""
        by_topic = defaultdict(list)
        for output in outputs:
            by_topic[output.topic].append(output)
        refused = await asyncio.gather(*map(self._deliver_to, by_topic, by_topic.values()))
        return [output for of_topic in refused for output in of_topic]

    async def _deliver_to(
        self, topic: str, outputs: list[OutgoingMessage]
    ) -> list[OutgoingMessage]:
        """Send to one topic, retrying the unconfirmed messages with a growing pause."""
        refused: list[OutgoingMessage] = []
        pause = 0.1
        while True:
            try:
                count = len(await self._producer.partitions_for(topic))
                queues = defaultdict(list)
                for output in outputs:
                    queues[partition_of(output.key, count)].append(output)
                sends = (self._drain(topic, *queue, refused) for queue in queues.items())
                results = await asyncio.gather(*sends, return_exceptions=True)
                outputs = [output for queue in queues.values() for output in queue]
                for result in results:
                    if result is not None:
                        raise result
                return refused
            except errors.KafkaError as error:
                self._on_retry()
                log.warning("Can't deliver to %s (%s); trying again.", topic, type(error).__name__)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _MAX_PAUSE_SECONDS)

    async def _drain(
        self,
        topic: str,
        partition: int,
        queue: list[OutgoingMessage],
        refused: list[OutgoingMessage],
    ) -> None:
        """Send one partition's queue in order. Halve a refused batch to find the bad message."""
        most = len(queue)
        while queue:
            batch = self._producer.create_batch()
            for output in queue[:most]:
                if not batch.append(key=output.key, value=output.value, timestamp=None):
                    break
            count = batch.record_count()
            try:
                await (await self._producer.send_batch(batch, topic, partition=partition))
            except _REFUSALS:
                if count > 1:
                    most = count // 2
                    continue
                refused.append(queue[0])
            del queue[:count]
            most = 2 * count
