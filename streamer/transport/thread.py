"""The consumer's own thread, which fetches batches, commits offsets and measures the lag."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.transport.drivers import aiokafka as driver

from upstander.schemas.records import Partition, Record
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Batch, PartitionSlice
from upstander.streamer.connection import client_options
from upstander.streamer.lag import Lag
from upstander.streamer.transport.aiokafka_fixes import bytes_left, fix_aiokafka
from upstander.streamer.transport.offsets import AssignmentOffsets, PendingBatch

log = logging.getLogger(__name__)
faust_log = logging.getLogger("faust")  # which is never shown: its lines can quote a post

BATCH_BYTES = 4 * 2**20  # uncompressed; the message that passes it is a batch's last
_IDLE_SECONDS = 0.5  # an agent gets a batch this often, even an empty one
_COMMIT_SECONDS = 2.0
_GATHERED_BYTES = 2**16  # a broker that has this much answers at once
_ANSWER_SECONDS = 0.0015  # about what an answer takes to arrive

fix_aiokafka()


class ConsumerThread(driver.AIOKafkaConsumerThread):
    """Its coroutines run on that thread, where heartbeats go on during scoring."""

    logger = faust_log
    offsets: AssignmentOffsets | None = None

    @property
    def settings(self) -> Settings:
        return self.app.settings  # type: ignore[attr-defined, no-any-return]

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        session_ms = int(self.settings.session_timeout_seconds * 1000)
        return AIOKafkaConsumer(
            **client_options(self.settings),
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_bytes=8 * 2**20,
            session_timeout_ms=session_ms,
            rebalance_timeout_ms=session_ms + 10_000,
            request_timeout_ms=session_ms + 15_000,
            heartbeat_interval_ms=min(1000, session_ms // 3),
            metadata_max_age_ms=5_000,  # how soon new partitions are seen
        )

    async def fetch(self) -> PendingBatch | None:
        """The next batch, or None during a rebalance."""
        if (offsets := self._current_offsets()) is None:
            await asyncio.sleep(0.05)
            return None
        fetched = await self._fill(offsets)
        self._let_brokers_gather(until=0)
        if not offsets.assignment.active:
            return None
        self._report_resets(offsets)
        return PendingBatch(_batch_of(fetched, offsets), offsets)

    async def seek_back(self, pending: PendingBatch) -> None:
        if pending.offsets.assignment.active:
            for partition, offset in pending.seek.items():
                self._ensure_consumer().seek(TopicPartition(*partition), offset)

    async def commit_handled(self) -> None:
        offsets = self.offsets
        if offsets is None or not offsets.assignment.active:
            return
        if (handled := dict(offsets.handled)) != offsets.committed:
            targets = {TopicPartition(*partition): end for partition, end in handled.items()}
            await asyncio.wait_for(self._ensure_consumer().commit(targets), _COMMIT_SECONDS)
            offsets.committed = handled

    async def lag(self) -> dict[Partition, Lag]:
        offsets = self.offsets
        if offsets is None or not (handled := dict(offsets.handled)):
            return {}
        asking = self._ensure_consumer().end_offsets([TopicPartition(*one) for one in handled])
        lags = {}
        for partition, readable in (await asyncio.wait_for(asking, 5)).items():
            # That end is where the oldest open transaction starts. Fetches tell of the real one.
            end = max(readable, offsets.assignment.state_value(partition).highwater or 0)
            position = handled[partition]
            lags[Partition(*partition)] = Lag(position, max(0, end - position), end - readable)
        return lags

    async def missing(self, topics: Sequence[str]) -> list[str]:
        consumer = self._ensure_consumer()
        return [topic for topic in topics if consumer.partitions_for_topic(topic) is None]

    async def _fill(self, offsets: AssignmentOffsets) -> dict[Partition, list[Record]]:
        """Wait for a first message, then fill the batch until it is full or its wait is over."""
        consumer = self._ensure_consumer()
        fetched: dict[Partition, list[Record]] = defaultdict(list)
        room, deadline = self.settings.batch_size, time.monotonic() + _IDLE_SECONDS
        bytes_left.set(BATCH_BYTES)
        while room and bytes_left.get() > 0 and (left := deadline - time.monotonic()) > 0:
            found = await consumer.getmany(timeout_ms=left * 1000, max_records=room)
            if not offsets.assignment.active:
                # What was found belongs to the new assignment, which must start with it.
                for partition, records in found.items():
                    consumer.seek(partition, records[0].offset)
                break
            if found and not fetched:
                deadline = time.monotonic() + self.settings.batch_wait_ms / 1000
            for partition, records in found.items():
                fetched[partition] += records
                room -= len(records)
            if not self._let_brokers_gather(deadline) and not consumer._fetcher._in_flight:
                break  # every broker has answered, and there is no time to ask again
        return fetched

    def _let_brokers_gather(self, until: float) -> bool:
        """Have brokers hold their next answers until then, to save a request for each message.

        Where that is too soon, this gives False, and they answer at their first message.
        """
        hold = until - time.monotonic() - _ANSWER_SECONDS
        holding = hold > _ANSWER_SECONDS
        least_bytes, seconds = (_GATHERED_BYTES, hold) if holding else (1, _IDLE_SECONDS)
        fetcher = self._ensure_consumer()._fetcher
        fetcher._fetch_min_bytes, fetcher._fetch_max_wait_ms = least_bytes, round(seconds * 1000)
        return holding

    def _report_resets(self, offsets: AssignmentOffsets) -> None:
        for assigned in offsets.assignment.tps:
            partition, resets = (
                Partition(*assigned),
                offsets.assignment.state_value(assigned).resets,
            )
            for old, new in resets:
                if lost := range(max(old, offsets.rewound_from.get(partition, 0)), new):
                    self.app.on_lost(partition, lost)  # type: ignore[attr-defined]
                elif new < old:
                    log.warning("%s partition %d has shrunk, so it is read again.", *partition)
            resets.clear()

    def _current_offsets(self) -> AssignmentOffsets | None:
        consumer = self._ensure_consumer()
        consumer._coordinator.check_errors()
        if (fetching := consumer._fetcher.error_future).done():  # or nothing would come, for ever
            raise fetching.exception() or errors.ConsumerStoppedError()
        subscription = consumer._subscription.subscription
        if subscription is None or subscription.assignment is None:
            return None
        if self.offsets is None or self.offsets.assignment is not subscription.assignment:
            self.offsets = AssignmentOffsets(subscription.assignment)
        return self.offsets


def _batch_of(fetched: Mapping[Partition, list[Record]], offsets: AssignmentOffsets) -> Batch:
    ends = {partition: records[-1].offset + 1 for partition, records in fetched.items()}
    # The position is also past aborted messages and transaction markers.
    ends |= {one: at.offset for one, at in offsets.assignment.all_consumed_offsets().items()}
    slices = []
    for assigned, end in ends.items():
        partition, records = Partition(*assigned), fetched.get(assigned, [])
        start = offsets.fetched.get(partition, records[0].offset if records else end)
        offsets.handled.setdefault(partition, start)
        offsets.fetched[partition] = end
        slices.append(PartitionSlice(partition, start, end, records))
    return Batch(slices)
