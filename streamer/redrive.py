"""Listing dead letters, and trying them again.

They are moderated here, not sent back to the platform's topic: its other consumers would see them
twice, and a post without an id would get a new one. The group PREFIX.redrive records the progress.
"""

import asyncio
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from kafka import KafkaConsumer
from pydantic import ValidationError

from upstander.registry.hot_swap import ModelSource
from upstander.schemas.errors import UpstanderError
from upstander.schemas.messages import DeadLetter
from upstander.schemas.records import LocalRecord, Partition, Record
from upstander.schemas.settings import Settings
from upstander.scoring.classifier import Classifier
from upstander.streamer import cluster
from upstander.streamer.batches import OutgoingMessage
from upstander.streamer.decoding import decode
from upstander.streamer.transport.producer import RetryingProducer
from upstander.streamer.worker.metrics import WorkerMetrics
from upstander.streamer.worker.moderation import moderate

_BATCH = 200
_NEARBY = 1_000  # offsets; reading through so many is quicker than seeking


@dataclass
class Redriven:
    moderated: int = 0
    passed_over: int = 0
    kept: int = 0
    gone: list[str] = field(default_factory=list)  # origins whose message Kafka has removed


def waiting_letters(settings: Settings) -> Iterator[DeadLetter | None]:
    """The dead letters not yet redriven. None stands for one that this release can't read."""
    with cluster.reader(settings, _group(settings)) as consumer:
        waiting = cluster.unread(consumer, [settings.topic("dead-letters")])
        yield from map(_letter, cluster.read(consumer, waiting))


def redrive(settings: Settings, model: Classifier) -> Redriven:
    """Moderate each waiting letter's post. One that fails again is kept as a new dead letter."""
    with (
        cluster.reader(settings, _group(settings)) as consumer,
        cluster.reader(settings) as origins,
    ):
        waiting = cluster.unread(consumer, [settings.topic("dead-letters")])
        outcome = asyncio.run(_redrive(cluster.read(consumer, waiting), origins, settings, model))
        if any(waiting.values()):
            ends = {at: span.stop for at, span in waiting.items()}
            if not cluster.commit(consumer, ends):
                raise UpstanderError("Kafka did not record the progress; run this again.")
    return outcome


async def _redrive(
    waiting: Iterator[Record], origins: KafkaConsumer, settings: Settings, model: Classifier
) -> Redriven:
    outcome, source = Redriven(), ModelSource(model)
    models, metrics = source.current(), WorkerMetrics(source)
    async with RetryingProducer(settings) as producer:
        while batch := list(islice(waiting, _BATCH)):
            restored, kept, gone = _restore(batch, origins)
            # This also ends the command if the Schema Registry is out, where a worker would wait.
            passed_over = len(decode(restored, settings).passed_over)
            failures, _ = await moderate(restored, models, settings, producer.deliver, metrics)
            again = [OutgoingMessage(record.topic, b"kept", record.value or b"") for record in kept]
            if await producer.deliver(again):
                raise UpstanderError(
                    "A dead letter no longer fits its topic; raise the limit again."
                )
            outcome.moderated += len(restored) - len(failures) - passed_over
            outcome.passed_over += passed_over
            outcome.kept += len(failures) + len(kept)
            outcome.gone += gone
    return outcome


def _restore(
    batch: Sequence[Record], origins: KafkaConsumer
) -> tuple[list[Record], list[Record], list[str]]:
    """The original messages, the letters that must go on waiting, and the origins that are gone."""
    letters = [_letter(record) for record in batch]
    incomplete = [letter for letter in letters if letter and letter.cut]
    held = cluster.extents(origins, sorted({letter.topic for letter in incomplete}))
    fetched = {_place(record): record.value for record in _fetch(incomplete, held, origins)}
    restored: list[Record] = []
    kept, gone = [], []
    for record, letter in zip(batch, letters, strict=True):
        if not letter or (letter.cut and (letter.topic, letter.partition) not in held):
            kept.append(record)  # a later release, or a permission, may yet help
            continue
        value = fetched.get(_place(letter)) if letter.cut else b64decode(letter.payload)
        if value is None:
            gone.append(letter.origin)
        else:
            place = {"partition": letter.partition, "offset": letter.offset}
            restored.append(LocalRecord(letter.topic, value, letter.timestamp, **place))
    return restored, kept, gone


def _place(message: Record | DeadLetter) -> tuple[str, int, int, int]:
    """Where and when it was written. A recreated topic has another message at the same offset."""
    return message.topic, message.partition, message.offset, message.timestamp


def _fetch(
    letters: Sequence[DeadLetter], held: Mapping[Partition, range], origins: KafkaConsumer
) -> Iterator[Record]:
    """The messages that Kafka still holds at these letters' offsets."""
    nearby = defaultdict(set)
    for letter in letters:
        if letter.offset in held.get(partition := Partition(letter.topic, letter.partition), ()):
            nearby[partition, letter.offset // _NEARBY].add(letter.offset)
    for (partition, _), offsets in nearby.items():
        records = cluster.read(origins, {partition: range(min(offsets), max(offsets) + 1)})
        yield from (record for record in records if record.offset in offsets)


def _letter(record: Record) -> DeadLetter | None:
    try:
        return DeadLetter.model_validate_json(record.value or b"")
    except ValidationError:
        return None


def _group(settings: Settings) -> str:
    return f"{settings.prefix}.redrive"
