"""A worker with the fault that the suite exists to catch: it acknowledges before it delivers."""

from upstander.cli import main
from upstander.streamer import serving


async def acknowledge_first(pending, handler, deliver):
    pending.acknowledge()
    await handler(pending.batch, deliver)


serving._handle = acknowledge_first
main()
