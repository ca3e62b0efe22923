"""Faust's Kafka driver, changed so that an event is a whole batch and no post can be lost.

Stock Faust pays for each message, and acknowledges it whether or not its outputs arrived. Here
one rule gives safety: within one assignment of partitions, batches are finished in the order in
which they were fetched, and only the end of a finished batch is ever committed. After a rebalance,
aiokafka starts a new assignment from the committed offsets, so unfinished batches are read again.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import faust
from aiokafka import errors
from faust.app import base
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from upstander.schemas.records import Partition
from upstander.schemas.settings import Settings
from upstander.streamer.lag import Lag
from upstander.streamer.transport.offsets import PendingBatch
from upstander.streamer.transport.thread import ConsumerThread, faust_log

log = logging.getLogger(__name__)

_FINISH_SECONDS = 4.0  # for the batches in hand, at a rebalance or a stop


class BatchConsumer(driver.Consumer):
    logger = faust_log
    _thread: ConsumerThread
    _pending: PendingBatch | None = None

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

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
        """Give the batch to the agent, and wait until the next may start or a rebalance comes."""
        self._pending = pending
        tp = TP(*pending.batch.slices[0].partition)
        generation = self.app.consumer_generation_id
        await self.callback(
            Message(*tp, 0, 0.0, 0, None, None, pending, None, 0, 0, tp, generation_id=generation)  # type: ignore[arg-type]
        )
        while pending.offsets.assignment.active and not pending.next_may_start.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(0.2):
                    await pending.next_may_start.wait()
        if pending.seek:
            await self._thread.call_thread(self._thread.seek_back, pending)

    async def wait_empty(self) -> None:
        """Before a rebalance or a stop, finish and commit the batches in hand, if that is quick."""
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

    async def lag(self) -> dict[Partition, Lag]:
        """The messages that wait in each of our partitions, as the broker counts them now."""
        return await self._thread.call_thread(self._thread.lag)  # type: ignore[no-any-return]

    async def missing(self, topics: Sequence[str]) -> list[str]:
        """Those of the subscribed topics that Kafka no longer has."""
        return await self._thread.call_thread(self._thread.missing, topics)  # type: ignore[no-any-return]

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

    logger = faust_log

    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False

    def __init__(
        self,
        settings: Settings,
        group: str,
        on_lost: Callable[[Partition, range], None] = lambda *_: None,
    ) -> None:
        self.settings, self.on_lost = settings, on_lost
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
