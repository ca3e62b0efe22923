"""An app that goes back to offset 0 once, as a monitor does to rebuild its state."""

import sys

from prometheus_client import CollectorRegistry

from upstander.schemas.settings import load_settings
from upstander.streamer.batches import Rewind
from upstander.streamer.serving import serve

starts = []


async def handle(batch, deliver):
    if batch.records:
        starts.append(batch.records[0].offset)
        print("read from", starts, flush=True)
        if len(starts) == 1:
            raise Rewind({one.partition: 0 for one in batch.slices})


settings = load_settings()
serve(settings, sys.argv[1], settings.post_topics, handle, CollectorRegistry())
