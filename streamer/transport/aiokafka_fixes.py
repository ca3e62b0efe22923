"""What aiokafka does wrongly, silently or slowly, mended by subclasses of its classes."""

import math
from contextvars import ContextVar
from functools import partial
from itertools import islice
from typing import Any

from aiokafka import TopicPartition, client
from aiokafka.consumer import fetcher, subscription_state
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from msgspec import Struct

_RECHECK_SECONDS = 0.2

bytes_left: ContextVar[float] = ContextVar("bytes_left", default=math.inf)
"""`getmany` counts it down, and stops at the message that uses it up."""


class _Record(Struct, gc=False):
    """A message without its key and headers. It is far quicker to build than aiokafka's."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    value: bytes | None


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def __iter__(self) -> Any:
        """The generator itself, which saves a call for each message."""
        return self._records_iterator

    def _consumer_record(self, source: TopicPartition, record: Any) -> _Record:
        return _Record(source[0], source[1], record.offset, record.timestamp, record.value)

    def _contains_abort_marker(self, batch: Any) -> bool:
        """Pass over the empty control batches that compaction leaves (KAFKA-7467)."""
        marker = next(batch, None)
        return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


class _FetchResult(fetcher.FetchResult):  # type: ignore[misc]
    _partition_records: Any

    def calculate_backoff(self) -> float:
        """While this is unread, ask its broker for nothing.

        aiokafka would soon ask for the other partitions alone. If those are empty, the broker holds
        that request for half a second, and meanwhile this partition can't be fetched.
        """
        return _RECHECK_SECONDS

    def getall(self, max_records: int | None = None) -> list[_Record]:
        """Stop when `bytes_left` is used up, since Kafka's limits count compressed bytes."""
        left, records = bytes_left.get(), list[_Record]()
        if left <= 0 or not self.check_assignment(self._topic_partition) or not self.has_more():
            return records
        for record in islice(self._partition_records, max_records):
            records.append(record)
            if (left := left - len(record.value or b"")) <= 0:
                break
        self._update_position()
        if left > 0 and len(records) != max_records:
            self._partition_records = None
        bytes_left.set(left)
        return records


class _PartitionState(subscription_state.TopicPartitionState):  # type: ignore[misc]
    """`resets` gains the old and the new position each time that Kafka no longer had the old."""

    def __init__(self, assignment: Any) -> None:
        super().__init__(assignment)
        self.resets: list[tuple[int, int]] = []
        self._unavailable: int | None = None

    def await_reset(self, strategy: int) -> None:
        self._unavailable = self.position if self.has_valid_position else None
        super().await_reset(strategy)

    def reset_to(self, position: int) -> None:
        if self._unavailable is not None:
            self.resets.append((self._unavailable, position))
        self._unavailable = None
        super().reset_to(position)


def fix_aiokafka() -> None:
    fetcher.PartitionRecords = _PartitionRecords
    fetcher.FetchResult = _FetchResult
    subscription_state.TopicPartitionState = _PartitionState
    # Or else asking about a deleted topic would make it again, with one partition and one replica.
    client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)
