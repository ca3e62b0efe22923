"""Running a handler as a Faust agent, from joining its group to a clean stop."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import cast

import faust
from prometheus_client import CollectorRegistry

from upstander.schemas.settings import Settings
from upstander.streamer.batches import Handler
from upstander.streamer.health import Health, serve_endpoint
from upstander.streamer.shutdown import END_SECONDS, Shutdown
from upstander.streamer.transport.consumer import BatchApp, BatchConsumer, BatchSchema, PendingBatch
from upstander.streamer.transport.producer import RetryingProducer

log = logging.getLogger(__name__)

_STOP_SECONDS = END_SECONDS - 2
_LAG_SECONDS = 2.0


def serve(
    settings: Settings,
    role: str,
    topics: Sequence[str],
    handler: Handler,
    metrics: CollectorRegistry,
) -> None:
    """Feed the topics to the handler, in the group PREFIX.ROLE, until SIGTERM or SIGINT.

    1. The handler gets one batch at a time, and twice a second an empty one.
    2. It delivers its outputs, and waits for the broker to confirm them.
    3. Only when it returns may the batch be committed. Messages that it returns are read again.
    4. If it raises, the process ends with the batch uncommitted.

    The process must end once this returns or raises; if it does not, it is ended.
    """
    health = Health(metrics, topics)
    with serve_endpoint(settings, role, metrics, health):
        asyncio.run(_run(settings, role, topics, handler, health))


async def _run(
    settings: Settings, role: str, topics: Sequence[str], handler: Handler, health: Health
) -> None:
    shutdown = Shutdown(role, health.stopping)
    app = BatchApp(settings, f"{settings.prefix}.{role}", health.lag.count_lost)
    producer = RetryingProducer(settings, on_retry=health.delivery_retries.inc)

    @app.agent(app.topic(*topics, schema=BatchSchema()), name=role)  # type: ignore[arg-type]
    async def agent(stream: faust.Stream[PendingBatch]) -> None:
        async for pending in stream.noack():
            try:
                with health.handling():
                    pending.acknowledge(await handler(pending.batch, producer.deliver) or ())
            except Exception as error:
                shutdown.request(error)  # the batch is never finished, so no later one is fetched

    async def watch_lag() -> None:
        try:
            while True:
                await cast(BatchConsumer, app.consumer).report_health(topics, health)
                await asyncio.sleep(_LAG_SECONDS if health.ready() else 0.2)
        except Exception as error:
            shutdown.request(error)

    async def start_app(running: AsyncExitStack) -> None:
        try:
            await running.enter_async_context(producer)
            running.push_async_callback(app.stop)
            await app.start()
            lag_task = asyncio.create_task(watch_lag())
            running.callback(lag_task.cancel)
            log.info("The %s reads %s.", role, ", ".join(topics))
            shutdown.request(await app.ended())
        except Exception as error:
            shutdown.request(error)

    running = AsyncExitStack()
    app_task = asyncio.create_task(start_app(running))
    failure = await asyncio.wrap_future(shutdown.requested)
    with suppress(TimeoutError):
        await asyncio.wait_for(running.aclose(), _STOP_SECONDS)
    app_task.cancel()
    if failure:
        raise failure
