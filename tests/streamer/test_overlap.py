"""A batch may be scored while the one before it is delivered, and may never overtake it."""

import asyncio

import pytest

from upstander.schemas.records import Partition
from upstander.streamer.batches import Batch, PartitionSlice, Rewind
from upstander.streamer.serving import _handle
from upstander.streamer.transport.offsets import AssignmentOffsets, PendingBatch

POSTS = Partition("posts", 0)


async def delivers(batch, deliver):
    batch.release()
    await deliver([batch.slices[0].start])


async def has_no_output(batch, deliver):
    pass


async def rewinds(batch, deliver):
    raise Rewind({POSTS: 15})


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


@pytest.mark.parametrize(
    ("second_handler", "outputs", "end"),
    [(delivers, [0, 10], 20), (has_no_output, [0], 20), (rewinds, [0], 15)],
)
def test_a_batch_waits_for_the_delivery_of_the_one_before(second_handler, outputs, end):
    offsets, sent, confirmed = AssignmentOffsets(None), [], asyncio.Event()
    first, second = (
        PendingBatch(Batch([PartitionSlice(POSTS, start, start + 10, [])]), offsets)
        for start in (0, 10)
    )
    second.earlier_done = first.done

    async def deliver(messages):
        sent.extend(messages)
        await confirmed.wait()
        return []

    async def run():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_handle(first, delivers, deliver))
            await first.next_may_start.wait()
            tasks.create_task(_handle(second, second_handler, deliver))
            await settle()
            assert (sent, offsets.handled, second.next_may_start.is_set()) == ([0], {}, False)
            confirmed.set()

    asyncio.run(run())
    assert (sent, offsets.handled) == (outputs, {POSTS: end})
