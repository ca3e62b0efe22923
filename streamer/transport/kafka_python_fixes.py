"""Where kafka-python must be made to behave as Kafka's Java client does."""

from typing import Any

from kafka.consumer.fetcher import Fetcher


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction leaves control batches with no record (KAFKA-7467), on which it raises."""
        marker = next(batch, None) if batch.is_control_batch else None
        return bool(marker and marker.abort)


def fix_kafka_python() -> None:
    Fetcher.PartitionRecords = _PartitionRecords
