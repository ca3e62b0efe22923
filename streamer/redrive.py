"""Listing dead letters, and trying them again.

They are moderated here, not sent back to the platform's topic: its other consumers would see them
twice, and a post without an id would get a new one. The group PREFIX.redrive records the progress.
"""

import asyncio
from base64 import b64decode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from pydantic import ValidationError

from upstander.schemas.dead_letter import DeadLetter
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.scoring.registry.hot_swap import ModelSource
from upstander.streamer import cluster
from upstander.streamer.batches import OutgoingMessage, Partition, Record
from upstander.streamer.transport.producer import RetryingProducer
from upstander.streamer.worker.metrics import WorkerMetrics
from upstander.streamer.worker.moderation import moderate

_BATCH = 200


@dataclass
class _Restored:
    topic: str
    partition: int
    offset: int
    timestamp: int
    value: bytes | None


def waiting_letters(settings: Settings) -> Iterator[DeadLetter | None]:
    """The dead letters not yet redriven. None stands for one that this release can't read."""
    with cluster.reader(settings, _group(settings)) as consumer:
        waiting = cluster.unread(consumer, [settings.topic("dead-letters")])
        yield from map(_letter, cluster.read(consumer, waiting))


def redrive(settings: Settings, model: Classifier) -> Counter[str]:
    """Moderate each waiting letter's post, and count those `moderated` and those `kept`.

    A post that fails again is kept as a new dead letter.
    """
    with (
        cluster.reader(settings, _group(settings)) as consumer,
        cluster.reader(settings) as origins,
    ):
        waiting = cluster.unread(consumer, [settings.topic("dead-letters")])
        outcomes = asyncio.run(_redrive(cluster.read(consumer, waiting), origins, settings, model))
        ends = {TopicPartition(*one): OffsetAndMetadata(span.stop) for one, span in waiting.items()}
        if outcomes:
            consumer.commit(ends)
    return outcomes


async def _redrive(
    letters: Iterator[Record], origins: KafkaConsumer, settings: Settings, model: Classifier
) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    source = ModelSource(model)
    models, metrics = source.current(), WorkerMetrics(source)
    async with RetryingProducer(settings) as producer:
        while batch := list(islice(letters, _BATCH)):
            restored, unrestored = [], []
            for record in batch:
                letter = _letter(record)
                if original := letter and _original(letter, origins):
                    restored.append(original)
                else:
                    unrestored.append(OutgoingMessage(record.topic, b"kept", record.value or b""))
            failures, _ = await moderate(restored, models, settings, producer.deliver, metrics)
            if await producer.deliver(unrestored):
                raise UpstanderError(
                    "A dead letter no longer fits its topic; raise the limit again."
                )
            kept = len(failures) + len(unrestored)
            outcomes.update(moderated=len(batch) - kept, kept=kept)
    return outcomes


def _original(letter: DeadLetter, origins: KafkaConsumer) -> Record | None:
    """The original message: from the letter or, if that was truncated, from its topic."""
    if not letter.cut:
        payload = b64decode(letter.payload)
        return _Restored(letter.topic, letter.partition, letter.offset, letter.timestamp, payload)
    partition = Partition(letter.topic, letter.partition)
    if letter.offset not in cluster.extents(origins, [letter.topic]).get(partition, ()):
        return None
    return next(cluster.read(origins, {partition: range(letter.offset, letter.offset + 1)}), None)


def _letter(record: Record) -> DeadLetter | None:
    try:
        return DeadLetter.model_validate_json(record.value or b"")
    except ValidationError:
        return None


def _group(settings: Settings) -> str:
    return f"{settings.prefix}.redrive"
