"""A message with its place in Kafka, whichever client read it."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

RETENTION_DAYS = 30  # of the topics that we create


class Partition(NamedTuple):
    topic: str
    partition: int


class Record(Protocol):
    """A Kafka message as aiokafka and kafka-python both give it."""

    topic: str
    partition: int
    offset: int
    timestamp: int  # milliseconds
    value: bytes | None


@dataclass
class LocalRecord:
    """A `Record` that no consumer has read. A negative offset says that Kafka never had it."""

    topic: str
    value: bytes | None
    timestamp: int
    partition: int = 0
    offset: int = -1
