"""The steps that every call takes, whichever API it belongs to."""

import asyncio
import json
import logging
import time
import traceback
from typing import Any

from msgspec import to_builtins
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from upstander.scoring.feeds.documents import load_json
from upstander.web.api.access import Access
from upstander.web.api.bodies import SMALL_BYTES, Bodies
from upstander.web.api.metrics import ApiMetrics
from upstander.web.api.operations import Dialect, Operation, Services
from upstander.web.api.refusals import Cause, Refusal

log = logging.getLogger(__name__)

_CALLER_LEFT = 499  # nginx's status for it
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Calls:
    def __init__(self, access: Access, services: Services, metrics: ApiMetrics) -> None:
        self._access, self._services, self._metrics = access, services, metrics
        self._bodies = Bodies()

    async def respond(self, operation: Operation[Any], request: Request) -> Response:
        """Check the key, receive the body, read it, answer, and count the result."""
        started = time.perf_counter()
        try:
            self._access.check(request, operation.dialect.find_key(request))
            async with self._bodies.receive(request) as body:
                if len(body) <= SMALL_BYTES:
                    answer = await operation.answer(_read(operation, body), self._services)
                else:
                    answer = await self._answer_large(operation, body, request)
            response = Response(
                to_json(answer, fallback=to_builtins), media_type="application/json"
            )
        except Refusal as refusal:
            response = refuse(operation.dialect, refusal)
        except ClientDisconnect:
            response = Response(status_code=_CALLER_LEFT)
        except Exception as error:
            response = refuse(operation.dialect, _logged(operation, error))
        seconds = time.perf_counter() - started
        self._metrics.count_request(operation.name, response.status_code, seconds)
        return response

    async def _answer_large(
        self, operation: Operation[Any], body: bytes, request: Request
    ) -> object:
        """Read it off the event loop, and stop working on it if the caller gives up."""
        call = await asyncio.to_thread(_read, operation, body)
        answer = asyncio.ensure_future(operation.answer(call, self._services))
        departure = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([answer, departure], return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                raise ClientDisconnect
            return answer.result()
        finally:
            answer.cancel()
            departure.cancel()


def refuse(dialect: Dialect, refusal: Refusal) -> Response:
    status, body = dialect.word_error(refusal)
    return Response(to_json(body), status, _HEADERS.get(status), "application/json")


def _read(operation: Operation[Any], body: bytes) -> Any:
    try:
        return operation.read(load_json(body))
    except json.JSONDecodeError as error:
        raise Refusal(f"The body is not JSON: {error}.") from None


def _logged(operation: Operation[Any], error: Exception) -> Refusal:
    """An unexpected error's message could quote a post, so only its type and place are kept."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{frame.filename}:{frame.lineno}"
    log.error("%s raised %s at %s.", operation.path, type(error).__name__, place)
    return Refusal("The server failed on this request; see its log.", Cause.INTERNAL_ERROR)
