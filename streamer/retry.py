"""Retrying through Redis outages, for the apps that keep their state there."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from upstander.registry.redis_client import RedisUnavailable, redis_errors

log = logging.getLogger(__name__)


async def retry_until_redis_answers(step: Callable[[], Awaitable[None]]) -> None:
    """Repeat an idempotent step until it finishes without a Redis error."""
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
