"""Faust's Kafka driver, changed so that an event is a whole batch and no post can be lost.

Stock Faust pays for each message, and acknowledges it whether or not its outputs arrived. Here
one rule gives safety: within one assignment of partitions, no batch is fetched until the one before
has been handled, and only the end of a handled batch is ever committed. After a rebalance, aiokafka
starts a new assignment from the committed offsets, so whatever was under way is read again.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from upstander.schemas.settings import Settings
from upstander.streamer.batches import Batch, Partition, PartitionSlice, Record
from upstander.streamer.connection import client_options

log = logging.getLogger(__name__)
_faust_log = logging.getLogger("faust")  # which is never shown: its lines can quote a post

_IDLE_SECONDS = 0.5  # an agent gets a batch this often, even an empty one
_FINISH_SECONDS = 4.0  # for the batch in hand, at a rebalance or a stop
_COMMIT_SECONDS = 2.0


@dataclass
class AssignmentOffsets:
    """The handled and the committed offsets of one assignment of partitions."""

    assignment: Any  # aiokafka's; it stops being active at a rebalance
    handled: dict[Partition, int] = field(default_factory=dict)
    committed: dict[Partition, int] = field(default_factory=dict)


@dataclass
class PendingBatch:
    """The value of a Faust event: a batch that its handler must acknowledge or rewind."""

    batch: Batch
    offsets: AssignmentOffsets
    done: asyncio.Event = field(default_factory=asyncio.Event)
    seek: Mapping[Partition, int] = field(default_factory=dict)

    def acknowledge(self) -> None:
        self.offsets.handled.update((one.partition, one.end) for one in self.batch.slices)
        self.done.set()

    def rewind(self, targets: Mapping[Partition, int]) -> None:
        self.seek = {
            one.partition: targets.get(one.partition, one.start) for one in self.batch.slices
        }
        self.offsets.handled.update(self.seek)
        self.done.set()


class _Thread(driver.AIOKafkaConsumerThread):
    """Its coroutines run on the consumer's own thread, where heartbeats go on during scoring."""

    logger = _faust_log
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
        """Wait for a first message, then fill the batch until it is full or its wait is over."""
        consumer = self._ensure_consumer()
        if (offsets := self._current_offsets()) is None:
            await asyncio.sleep(0.05)
            return None
        fetched: dict[Partition, list[Record]] = defaultdict(list)
        room, deadline = self.settings.batch_size, time.monotonic() + _IDLE_SECONDS
        while room and (left := deadline - time.monotonic()) > 0:
            found = await consumer.getmany(timeout_ms=left * 1000, max_records=room)
            if not offsets.assignment.active:
                # What was found belongs to the new assignment, which must start with it.
                for partition, records in found.items():
                    consumer.seek(partition, records[0].offset)
                return None
            if found and not fetched:
                deadline = time.monotonic() + self.settings.batch_wait_ms / 1000
            for partition, records in found.items():
                fetched[partition] += records
                room -= len(records)
        slices = []
        # The position is also past aborted messages and transaction markers.
        for assigned, position in offsets.assignment.all_consumed_offsets().items():
            partition, records = Partition(*assigned), fetched[assigned]
            first = records[0].offset if records else position.offset
            start = offsets.handled.setdefault(partition, first)
            slices.append(PartitionSlice(partition, start, position.offset, records))
        return PendingBatch(Batch(slices), offsets)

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

    async def lag(self) -> dict[Partition, int]:
        if not (handled := dict(self.offsets.handled) if self.offsets else {}):
            return {}
        asking = self._ensure_consumer().end_offsets([TopicPartition(*one) for one in handled])
        ends = await asyncio.wait_for(asking, 5)
        return {Partition(*one): max(0, end - handled[one]) for one, end in ends.items()}

    def _current_offsets(self) -> AssignmentOffsets | None:
        consumer = self._ensure_consumer()
        consumer._coordinator.check_errors()
        subscription = consumer._subscription.subscription
        if subscription is None or subscription.assignment is None:
            return None
        if self.offsets is None or self.offsets.assignment is not subscription.assignment:
            self.offsets = AssignmentOffsets(subscription.assignment)
        return self.offsets


class BatchConsumer(driver.Consumer):
    logger = _faust_log
    _thread: _Thread
    _pending: PendingBatch | None = None

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        while not (self.should_stop or fetcher.should_stop):
            pending = await self._thread.call_thread(self._thread.fetch)
            await self._flow_resumed()
            if pending and pending.batch.slices and pending.offsets.assignment.active:
                await self._hand_over(pending)

    async def _flow_resumed(self) -> None:
        while not self.flow_active:
            await self.can_resume_flow.wait()

    async def _hand_over(self, pending: PendingBatch) -> None:
        """Give the batch to the agent, and wait until it is done or its partitions are revoked."""
        self._pending = pending
        tp = TP(*pending.batch.slices[0].partition)
        generation = self.app.consumer_generation_id
        await self.callback(
            Message(*tp, 0, 0.0, 0, None, None, pending, None, 0, 0, tp, generation_id=generation)  # type: ignore[arg-type]
        )
        while pending.offsets.assignment.active and not pending.done.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(pending.done.wait(), 0.2)
        if pending.seek:
            await self._thread.call_thread(self._thread.seek_back, pending)

    async def wait_empty(self) -> None:
        """Before a rebalance or a stop, finish and commit the batch in hand, if that is quick."""
        pending, self._pending = self._pending, None
        if pending:
            with suppress(TimeoutError):
                await asyncio.wait_for(pending.done.wait(), _FINISH_SECONDS)
        await self.force_commit()

    async def force_commit(self, *_: Any, **__: Any) -> bool:
        try:
            await self._thread.call_thread(self._thread.commit_handled)
        except (errors.KafkaError, TimeoutError) as error:
            log.warning("Can't commit (%s); some posts may be read again.", type(error).__name__)
            return False
        return True

    async def lag(self) -> dict[Partition, int]:
        """The messages that wait in each of our partitions, as the broker counts them now."""
        return await self._thread.call_thread(self._thread.lag)  # type: ignore[no-any-return]

    async def perform_seek(self) -> None:
        """A new assignment already starts at the committed offsets."""

    def track_message(self, message: Message) -> None:
        """`AssignmentOffsets` does this."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check for stalls reads the counts of single messages, which we don't keep."""


class _Transport(driver.Transport):
    Consumer = BatchConsumer


class BatchSchema(faust.Schema):  # type: ignore[type-arg]
    def loads_key(self, *_: Any, **__: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class BatchApp(faust.App):
    """A Faust app with no tables, web server, files or producer of its own."""

    logger = _faust_log

    class BootStrategy(BootStrategy):
        enable_kafka_producer = False

    def __init__(self, settings: Settings, group: str) -> None:
        self.settings = settings
        super().__init__(
            group,
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            broker_commit_interval=1.0,
            stream_recovery_delay=0.0,
        )

    def _new_transport(self) -> Any:
        return _Transport(self.conf.broker_consumer, self, loop=self.loop)

    def _create_directories(self) -> None:
        pass

    async def ended(self) -> BaseException | None:
        """Wait until the app stops, and give the error that stopped it, if one did."""
        await self.wait_until_stopped()
        return self.crash_reason
