"""Receiving requests' bodies, within limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from upstander.schemas.post import MAX_POST_BYTES
from upstander.web.api.refusals import Cause, Refusal, overloaded

BODY_BYTES = MAX_POST_BYTES
BODY_SECONDS = 10.0
SMALL_BYTES = 8_000
HELD_BYTES = 32_000_000  # by all large bodies together


class Bodies:
    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[bytes]:
        """The body counts as held until the block ends. There is always room for a small one."""
        _check_size(int(request.headers.get("content-length", 0)))
        chunks, size = [], 0
        try:
            try:
                async with asyncio.timeout(BODY_SECONDS):
                    async for chunk in request.stream():
                        chunks.append(chunk)
                        size += len(chunk)
                        self._held += len(chunk)
                        _check_size(size)
                        if size > SMALL_BYTES and self._held > HELD_BYTES:
                            raise overloaded()
            except TimeoutError:
                raise Refusal(
                    f"The body did not arrive within {BODY_SECONDS:g} seconds.", Cause.TOO_SLOW
                ) from None
            yield b"".join(chunks)
        finally:
            self._held -= size


def _check_size(size: int) -> None:
    if size > BODY_BYTES:
        raise Refusal(f"A request may have {BODY_BYTES:,} bytes at most.", Cause.TOO_LARGE)
