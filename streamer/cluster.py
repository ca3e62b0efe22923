"""Short-lived kafka-python clients, whose errors are raised as one-sentence messages."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any

from kafka import (
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    TopicPartition,
    errors,
)

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.errors import UpstanderError
from upstander.schemas.records import Partition, Record
from upstander.streamer.connection import MAX_OUTPUT_BYTES, client_options
from upstander.streamer.transport.kafka_python_fixes import fix_kafka_python

_CONNECT_MS = 5_000
_COMMIT_MS = 5_000
_MAX_EMPTY_POLLS = 60
_RECORDS_A_POLL = 50  # Kafka's limits count compressed bytes, so this is what bounds memory

fix_kafka_python()


class KafkaUnreachable(UpstanderError):
    """No broker answered, or none let us in."""


@contextmanager
def admin(settings: ConnectionSettings) -> Iterator[KafkaAdminClient]:
    with _client(KafkaAdminClient, settings) as client:
        yield client


@contextmanager
def producer(settings: ConnectionSettings, **options: Any) -> Iterator[KafkaProducer]:
    """A producer that waits for all replicas. The caller must still check each send's result."""
    defaults = {
        "acks": "all",
        "max_request_size": MAX_OUTPUT_BYTES,
        "allow_auto_create_topics": False,
    }
    with _client(KafkaProducer, settings, **defaults | options) as client:
        yield client


@contextmanager
def reader(
    settings: ConnectionSettings, group: str | None = None, **options: Any
) -> Iterator[KafkaConsumer]:
    """A consumer that joins no group and commits nothing by itself."""
    defaults = {
        "group_id": group,
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "allow_auto_create_topics": False,
        "max_poll_records": _RECORDS_A_POLL,
        "fetch_max_wait_ms": 100,
    }
    with _client(KafkaConsumer, settings, **defaults | options) as client:
        yield client


def extents(consumer: KafkaConsumer, topics: Sequence[str]) -> dict[Partition, range]:
    """The offsets that each partition of these topics holds now."""
    partitions = [
        TopicPartition(topic, number)
        for topic in topics
        for number in sorted(consumer.partitions_for_topic(topic) or ())
    ]
    if not partitions:
        return {}
    starts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
    return {Partition(*one): range(starts[one], ends[one]) for one in partitions}


def read(consumer: KafkaConsumer, offsets: Mapping[Partition, range]) -> Iterator[Record]:
    """The messages at these offsets, in order within each partition."""
    wanted = {TopicPartition(*partition): span for partition, span in offsets.items() if span}
    if wanted:
        consumer.assign(list(wanted))
    for partition, span in wanted.items():
        consumer.seek(partition, span.start)
    empty_polls = 0
    while wanted:
        found = consumer.poll(timeout_ms=500)
        empty_polls = 0 if found else empty_polls + 1
        if empty_polls > _MAX_EMPTY_POLLS:
            raise errors.KafkaTimeoutError
        for partition, records in found.items():
            yield from (one for one in records if one.offset in wanted.get(partition, ()))
        wanted = {one: span for one, span in wanted.items() if consumer.position(one) < span.stop}


def read_topics(settings: ConnectionSettings, topics: Sequence[str]) -> Iterator[Record]:
    """Every message that the topics hold now."""
    with reader(settings) as consumer:
        yield from read(consumer, extents(consumer, topics))


def unread(consumer: KafkaConsumer, topics: Sequence[str]) -> dict[Partition, range]:
    """The offsets that the consumer's group has not yet committed."""
    return {
        partition: range(
            max(held.start, consumer.committed(TopicPartition(*partition)) or 0), held.stop
        )
        for partition, held in extents(consumer, topics).items()
    }


def commit(consumer: KafkaConsumer, offsets: Mapping[Partition, int]) -> bool:
    """Commit these for the consumer's group. False if a rebalance was in the way."""
    wanted = {TopicPartition(*at): OffsetAndMetadata(offset) for at, offset in offsets.items()}
    try:
        consumer.commit(wanted, timeout_ms=_COMMIT_MS)
    except (errors.CommitFailedError, errors.RebalanceInProgressError):
        return False
    return True


@contextmanager
def _client(kind: type, settings: ConnectionSettings, **options: Any) -> Iterator[Any]:
    where = ",".join(settings.broker)
    if settings.kafka_version:
        options["api_version"] = tuple(map(int, settings.kafka_version.split(".")))
    try:
        client = kind(
            **client_options(settings, blocking=True), bootstrap_timeout_ms=_CONNECT_MS, **options
        )
    except errors.KafkaError:
        secured = settings.uses_kafka_tls or settings.kafka_sasl
        hint = "its certificate and our credentials" if secured else "whether it wants TLS or SASL"
        raise KafkaUnreachable(
            f"Can't connect to Kafka at {where}; check UPSTANDER_BROKER, that it runs, and {hint}."
        ) from None
    try:
        with closing(client):
            yield client
    except errors.KafkaError as error:
        raise UpstanderError(
            f"Kafka at {where} failed a request ({type(error).__name__}); "
            "check its health and our permissions with `upstander doctor`."
        ) from None
