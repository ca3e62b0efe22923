"""What the transport hands to an agent, and what it takes back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

from msgspec import Struct

from upstander.schemas.records import Partition, Record


@dataclass(frozen=True)
class PartitionSlice:
    """All that Kafka still holds of one partition from `start` up to, but not including, `end`."""

    partition: Partition
    start: int
    end: int
    records: Sequence[Record]


@dataclass(frozen=True)
class Batch:
    """A slice for each partition that this process owns. Any of them may be empty."""

    slices: Sequence[PartitionSlice]
    release: Callable[[], None] = lambda: None
    """Call it before delivering, as a promise not to rewind. The next batch is then fetched and
    handed to the handler while this one waits for the broker."""

    @property
    def records(self) -> list[Record]:
        return list(chain.from_iterable(one.records for one in self.slices))


class Rewind(Exception):
    """Raised by a handler to go on from these offsets, up to which the batch may be committed.

    Any other partition goes back to the start of its slice.
    """

    def __init__(self, offsets: Mapping[Partition, int]) -> None:
        self.offsets = offsets


class OutgoingMessage(Struct, frozen=True, gc=False):
    """A message to produce. Its key chooses the partition."""

    topic: str
    key: bytes
    value: bytes
    origin: Record | None = None


Deliver: TypeAlias = Callable[[Sequence[OutgoingMessage]], Awaitable[list[OutgoingMessage]]]
"""Waits until the broker confirms or permanently refuses each message; returns the refused."""

Handler: TypeAlias = Callable[[Batch, Deliver], Awaitable[None]]
"""When it returns, the batch may be committed."""
