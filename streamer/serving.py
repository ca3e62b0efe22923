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
from upstander.streamer.endpoint import Vitals, serve_endpoint
from upstander.streamer.outbox import Outbox
from upstander.streamer.transport import BatchApp, BatchConsumer, Work, WorkSchema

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
    vitals = Vitals(metrics)
    with serve_endpoint(settings, role, metrics, vitals):
        asyncio.run(_run(settings, role, topics, handler, vitals))


async def _run(
    settings: Settings, role: str, topics: Sequence[str], handler: Handler, vitals: Vitals
) -> None:
    ending: asyncio.Future[BaseException | None] = asyncio.Future()

    def end(cause: BaseException | None = None) -> None:
        if not ending.done():
            ending.set_result(cause)

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, end)

    app = BatchApp(settings, f"{settings.prefix}.{role}")
    outbox = Outbox(settings, on_retry=vitals.delivery_retries.inc)

    @app.agent(app.topic(*topics, schema=WorkSchema()), name=role)  # type: ignore[arg-type]
    async def agent(stream: faust.Stream[Work]) -> None:
        async for work in stream.noack():
            try:
                with vitals.handling():
                    await _handle(work, handler, outbox.deliver)
            except Exception as error:
                end(error)
                return

    async def live(running: AsyncExitStack) -> None:
        try:
            await running.enter_async_context(outbox)
            running.push_async_callback(app.stop)
            await app.start()
            watching = asyncio.create_task(_watch_lag(app, vitals))
            running.callback(watching.cancel)
            log.info("The %s reads %s.", role, ", ".join(topics))
            end(await app.ended())
        except Exception as error:
            end(error)

    running = AsyncExitStack()
    living = asyncio.create_task(live(running))
    cause = await ending
    with suppress(TimeoutError):
        await asyncio.wait_for(running.aclose(), _STOP_SECONDS)
    living.cancel()
    if cause:
        raise _without_details(role, cause)


async def _handle(work: Work, handler: Handler, deliver: Deliver) -> None:
    try:
        await handler(work.batch, deliver)
    except Rewind as rewind:
        work.rewind(rewind.offsets)
    else:
        work.acknowledge()


async def _watch_lag(app: BatchApp, vitals: Vitals) -> None:
    while True:
        try:
            lag = await cast(BatchConsumer, app.consumer).lag()
        except (KafkaError, TimeoutError):
            lag = None
        vitals.report(lag, joined=app.consumer_generation_id > 0 and not app.rebalancing)
        await asyncio.sleep(_LAG_SECONDS if vitals.ready() else 0.2)


def _without_details(role: str, cause: BaseException) -> UpstanderError:
    """An unforeseen error's own words could quote a post, so give only its kind and place."""
    if isinstance(cause, UpstanderError):
        return cause
    frames = traceback.extract_tb(cause.__traceback__)
    place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return UpstanderError(
        f"The {role} stopped on {type(cause).__name__}{place}, and committed nothing unfinished; "
        "run `upstander doctor`, then start it again."
    )
