"""Waiting for Redis, in the apps whose state it holds."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from itertools import count

from scoring.redis_client import RedisUnavailable, redis_errors

log = logging.getLogger(__name__)


async def despite_redis_outages(step: Callable[[], Awaitable[None]]) -> None:
    """Repeat an idempotent step until Redis lets it finish."""
    for attempt in count():
        try:
            with redis_errors():
                return await step()
        except RedisUnavailable as error:
            if attempt == 0:
                log.warning("%s Waiting for it.", error)
            await asyncio.sleep(1)
