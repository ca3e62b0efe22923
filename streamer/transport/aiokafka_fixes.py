"""What aiokafka does wrongly or silently, mended by subclasses that take its classes' places."""

import math
from contextvars import ContextVar
from functools import partial
from typing import Any

from aiokafka import ConsumerRecord, client
from aiokafka.consumer import fetcher, subscription_state
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord

bytes_left: ContextVar[float] = ContextVar("bytes_left", default=math.inf)
"""`getmany` counts it down, and stops at the message that uses it up."""


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction leaves control batches with no record (KAFKA-7467), on which it raises."""
        marker = next(batch, None)
        return marker is not None and bool(ControlRecord.parse(marker.key) == ABORT_MARKER)


class _FetchResult(fetcher.FetchResult):  # type: ignore[misc]
    _partition_records: Any

    def getall(self, max_records: int | None = None) -> list[ConsumerRecord]:
        """Kafka's own limits count compressed bytes, which may be a thousandth of the real ones."""
        left, records = bytes_left.get(), list[ConsumerRecord]()
        if left <= 0 or not self.check_assignment(self._topic_partition) or not self.has_more():
            return records
        drained = False
        for record in self._partition_records:
            records.append(record)
            left -= record.serialized_key_size + record.serialized_value_size
            for name, value in record.headers:
                left -= len(name) + len(value or b"")
            if left <= 0 or len(records) == max_records:
                break
        else:
            drained = True
        self._update_position()
        if drained:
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
