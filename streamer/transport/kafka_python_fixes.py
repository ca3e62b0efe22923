"""Where kafka-python must be made to behave as Kafka's Java client does."""

from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher
from kafka.errors import StaleMetadata

_ask_for_offsets = Fetcher._send_list_offsets_requests
_ask_for_topics = KafkaConsumer._fetch_all_topic_metadata


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        """Compaction leaves control batches with no record (KAFKA-7467), on which it raises."""
        marker = next(batch, None) if batch.is_control_batch else None
        return bool(marker and marker.abort)


async def _ask_every_leader(fetcher: Fetcher, timestamps: dict[Any, int]) -> Any:
    """It passes over a partition whose leader it doesn't know, which then looks empty."""
    by_leader = fetcher._group_list_offset_requests(timestamps)
    if sum(map(len, by_leader.values())) < len(timestamps):
        raise StaleMetadata  # on which it asks who leads, and tries again
    return await _ask_for_offsets(fetcher, timestamps)


def _ask_for_topics_at_once(consumer: KafkaConsumer) -> None:
    """It takes a new consumer's first question for a retry, and so waits a tenth of a second."""
    cluster = consumer._cluster
    # In this order, or its thread could ask at once, but for no topics.
    wanted_all, cluster.need_all_topic_metadata = cluster.need_all_topic_metadata, True
    cluster._last_refresh_ms = 0
    try:
        _ask_for_topics(consumer)
    finally:
        cluster.need_all_topic_metadata = wanted_all


def fix_kafka_python() -> None:
    KafkaConsumer._fetch_all_topic_metadata = _ask_for_topics_at_once
    Fetcher._send_list_offsets_requests = _ask_every_leader
    Fetcher.PartitionRecords = _PartitionRecords
