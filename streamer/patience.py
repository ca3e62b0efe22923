"""Waiting for Redis, in the apps whose state it holds."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from upstander.scoring.registry.redis_client import RedisUnavailable, redis_errors

log = logging.getLogger(__name__)


async def despite_redis_outages(step: Callable[[], Awaitable[None]]) -> None:
    """Repeat an idempotent step until Redis lets it finish."""
    warned = False
    while True:
        try:
            with redis_errors():
                return await step()
        except RedisUnavailable as error:
            if not warned:
                log.warning("%s Waiting for it.", error)
            warned = True
            await asyncio.sleep(1)
