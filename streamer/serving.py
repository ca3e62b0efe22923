"""Running a handler as a Faust agent, from joining its group to a clean stop."""

import asyncio
import logging
import signal
import traceback
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from typing import cast

import faust
from aiokafka.errors import KafkaError
from prometheus_client import CollectorRegistry

from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Deliver, Handler, Rewind
from upstander.streamer.endpoint import Health, serve_endpoint
from upstander.streamer.transport.consumer import BatchApp, BatchConsumer, BatchSchema, PendingBatch
from upstander.streamer.transport.producer import RetryingProducer

log = logging.getLogger(__name__)

_STOP_SECONDS = 8.0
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
    3. Only when it returns may the batch be committed.
    4. If it raises anything but `Rewind`, the process ends with the batch uncommitted.
    """
    health = Health(metrics)
    with serve_endpoint(settings, role, metrics, health):
        asyncio.run(_run(settings, role, topics, handler, health))


async def _run(
    settings: Settings, role: str, topics: Sequence[str], handler: Handler, health: Health
) -> None:
    stopped: asyncio.Future[BaseException | None] = asyncio.Future()

    def stop(cause: BaseException | None = None) -> None:
        if not stopped.done():
            stopped.set_result(cause)

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)

    app = BatchApp(settings, f"{settings.prefix}.{role}")
    producer = RetryingProducer(settings, on_retry=health.delivery_retries.inc)

    @app.agent(app.topic(*topics, schema=BatchSchema()), name=role)  # type: ignore[arg-type]
    async def agent(stream: faust.Stream[PendingBatch]) -> None:
        async for pending in stream.noack():
            try:
                with health.handling():
                    await _handle(pending, handler, producer.deliver)
            except Exception as error:
                stop(error)
                return

    async def start_app(running: AsyncExitStack) -> None:
        try:
            await running.enter_async_context(producer)
            running.push_async_callback(app.stop)
            await app.start()
            lag_task = asyncio.create_task(_watch_lag(app, health))
            running.callback(lag_task.cancel)
            log.info("The %s reads %s.", role, ", ".join(topics))
            stop(await app.ended())
        except Exception as error:
            stop(error)

    running = AsyncExitStack()
    app_task = asyncio.create_task(start_app(running))
    cause = await stopped
    with suppress(TimeoutError):
        await asyncio.wait_for(running.aclose(), _STOP_SECONDS)
    app_task.cancel()
    if cause:
        raise _without_details(role, cause)


async def _handle(pending: PendingBatch, handler: Handler, deliver: Deliver) -> None:
    try:
        await handler(pending.batch, deliver)
    except Rewind as rewind:
        pending.rewind(rewind.offsets)
    else:
        pending.acknowledge()


async def _watch_lag(app: BatchApp, health: Health) -> None:
    while True:
        try:
            lag = await cast(BatchConsumer, app.consumer).lag()
        except (KafkaError, TimeoutError):
            lag = None
        health.report(lag, joined=app.consumer_generation_id > 0 and not app.rebalancing)
        await asyncio.sleep(_LAG_SECONDS if health.ready() else 0.2)


def _without_details(role: str, cause: BaseException) -> UpstanderError:
    """An unexpected error's message could quote a post, so keep only its type and location."""
    if isinstance(cause, UpstanderError):
        return cause
    frames = traceback.extract_tb(cause.__traceback__)
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return UpstanderError(
        f"The {role} stopped on {type(cause).__name__}{place}, and committed nothing unfinished; "
        "run `upstander doctor`, then start it again."
    )
