"""An app that hangs as it dies: on "raise" in its clean-up, and on "block" in its event loop."""

import asyncio
import sys
import threading

from prometheus_client import CollectorRegistry

from upstander.schemas.settings import load_settings
from upstander.streamer import serving, shutdown


async def handle(batch, deliver):
    for record in batch.records:
        print("handling", flush=True)
        if record.value == b"block":
            threading.Event().wait()
        asyncio.get_running_loop().run_in_executor(None, threading.Event().wait)
        raise ValueError("secret")


shutdown.END_SECONDS, serving._STOP_SECONDS = 5, 0.5
settings = load_settings()
serving.serve(settings, sys.argv[1], settings.post_topics, handle, CollectorRegistry())
