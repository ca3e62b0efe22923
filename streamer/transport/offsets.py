"""Which offsets a consumer has handled, and so may commit."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from upstander.schemas.records import Partition
from upstander.streamer.batches import Batch


@dataclass
class AssignmentOffsets:
    """How far each partition of one assignment has been fetched, handled and committed."""

    assignment: Any  # aiokafka's; it stops being active at a rebalance
    fetched: dict[Partition, int] = field(default_factory=dict)
    handled: dict[Partition, int] = field(default_factory=dict)
    committed: dict[Partition, int] = field(default_factory=dict)
    rewound_from: dict[Partition, int] = field(default_factory=dict)  # all before it was read once


@dataclass
class PendingBatch:
    """The value of a Faust event: a batch that its handler must acknowledge or rewind."""

    batch: Batch
    offsets: AssignmentOffsets
    done: asyncio.Event = field(default_factory=asyncio.Event)
    next_may_start: asyncio.Event = field(default_factory=asyncio.Event)
    seek: Mapping[Partition, int] = field(default_factory=dict)
    earlier_done: asyncio.Event | None = None  # of the batch before it
    released: bool = False

    def release(self) -> None:
        self.released = True

    async def turn(self) -> None:
        """Wait for the batch before it, so that outputs and offsets stay in order."""
        if self.earlier_done:
            await self.earlier_done.wait()
        if self.released:
            self.next_may_start.set()

    def acknowledge(self) -> None:
        self.offsets.handled.update((one.partition, one.end) for one in self.batch.slices)
        self._finish()

    def rewind(self, targets: Mapping[Partition, int]) -> None:
        assert not self.released, "the next batch may already be under way"
        self.seek = {
            one.partition: targets.get(one.partition, one.start) for one in self.batch.slices
        }
        furthest = self.offsets.rewound_from
        for one in self.batch.slices:
            furthest[one.partition] = max(one.start, furthest.get(one.partition, 0))
        self.offsets.fetched.update(self.seek)
        self.offsets.handled.update(self.seek)
        self._finish()

    def _finish(self) -> None:
        self.done.set()
        self.next_may_start.set()
