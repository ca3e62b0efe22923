"""Keeping each batch short when a model has a second stage.

Such a model can need minutes for one batch, and nobody knows so beforehand. So the worker scores a
batch in parts, each of which is short at worst. When its time is up, it delivers and commits what
it has scored, and reads the rest from Kafka again.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from upstander.schemas.post import Post
from upstander.schemas.records import Partition, Record
from upstander.streamer.batches import Batch

BATCH_SECONDS = 1.0
_PART_BYTES = 32_000  # of text: about two seconds, if all of it needs the second stage
_BYTES_FOR_A_POST = 40  # what even the shortest costs


def parts_of(posts: Sequence[Post], second_stages: int) -> Iterator[slice]:
    start = size = 0
    for stop, post in enumerate(posts, start=1):
        size += len(post.text.encode()) + _BYTES_FOR_A_POST
        if size * second_stages >= _PART_BYTES or stop == len(posts):
            yield slice(start, stop)
            start, size = stop, 0


def interleaved(batch: Batch) -> list[Record]:
    """A message from each partition in turn, so that a busy one can't starve the others."""
    turns = zip_longest(*(one.records for one in batch.slices if one.records))
    return [record for turn in turns for record in turn if record is not None]


def offsets_before(unscored: Sequence[Record], batch: Batch) -> dict[Partition, int]:
    """Where each of the batch's partitions goes on, so that only these messages are read again."""
    firsts = {Partition(one.topic, one.partition): one.offset for one in reversed(unscored)}
    return {one.partition: firsts.get(one.partition, one.end) for one in batch.slices}
