"""Which offsets a consumer has handled, and so may commit."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from upstander.streamer.batches import Batch, Partition


@dataclass
class AssignmentOffsets:
    """The handled and the committed offsets of one assignment of partitions."""

    assignment: Any  # aiokafka's; it stops being active at a rebalance
    handled: dict[Partition, int] = field(default_factory=dict)
    committed: dict[Partition, int] = field(default_factory=dict)
    rewound_from: dict[Partition, int] = field(default_factory=dict)  # all before it was read once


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
        furthest = self.offsets.rewound_from
        for one in self.batch.slices:
            furthest[one.partition] = max(one.start, furthest.get(one.partition, 0))
        self.offsets.handled.update(self.seek)
        self.done.set()
