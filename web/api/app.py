"""The routes: the three APIs, their docs, and the health checks and metrics."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from upstander.registry.hot_swap import ModelSource
from upstander.schemas.settings import Settings
from upstander.streamer.endpoint import Health
from upstander.web.api import moderations, native
from upstander.web.api.access import Access, bearer_key
from upstander.web.api.calls import Calls, refuse
from upstander.web.api.docs_page import docs_page
from upstander.web.api.intake import Intake
from upstander.web.api.metrics import ApiMetrics
from upstander.web.api.openapi import openapi_document
from upstander.web.api.operations import Services
from upstander.web.api.perspective import comments
from upstander.web.api.perspective.discovery import discovery
from upstander.web.api.refusals import Cause, Refusal
from upstander.web.api.scorer import Scorer
from upstander.web.loopback import is_local_request, is_loopback

OPERATIONS = (*native.OPERATIONS, *comments.OPERATIONS, moderations.OPERATION)


def build_app(settings: Settings, source: ModelSource, metrics: ApiMetrics) -> Starlette:
    access, intake = Access(settings.api_keys), Intake(settings)
    calls = Calls(access, Services(Scorer(source, metrics), intake), metrics)
    metrics.watch_queues(kafka=intake)
    metrics.expect_routes(one.name for one in OPERATIONS)
    document = openapi_document(OPERATIONS)
    page, alive = _always(HTMLResponse(docs_page(document))), _always(PlainTextResponse("200 OK\n"))

    async def exposition(request: Request) -> Response:
        """The metrics give the thresholds away, so from elsewhere they need a key."""
        is_near = request.client and is_loopback(request.client.host)
        if not (is_near and is_local_request(request.headers)):
            access.check(request, bearer_key(request))
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        reporting = asyncio.create_task(_keep_reporting(metrics.health))
        async with aclosing(intake):
            yield
        reporting.cancel()

    routes = [
        *(Route(one.path, partial(calls.respond, one), methods=["POST"]) for one in OPERATIONS),
        Route("/$discovery/rest", discovery),
        Route("/openapi.json", _always(JSONResponse(document))),
        Route("/docs", page),
        Route("/", page),
        Route("/healthz", alive),
        Route("/readyz", alive),
        Route("/metrics", exposition),
    ]
    handlers = {HTTPException: _no_route, Refusal: _refused}
    return Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)  # type: ignore[arg-type]


def _always(response: Response) -> Callable[[Request], Awaitable[Response]]:
    async def respond(_: Request) -> Response:
        return response

    return respond


async def _keep_reporting(health: Health) -> None:
    """It shows the metrics port, which has a thread of its own, that the event loop runs."""
    while True:
        health.report({}, joined=True)
        await asyncio.sleep(5)


async def _no_route(_: Request, error: HTTPException) -> Response:
    cause = Cause.WRONG_METHOD if error.status_code == 405 else Cause.NOT_FOUND
    response = refuse(native.DIALECT, Refusal(f"{error.detail}; /docs lists the calls.", cause))
    response.headers.update(error.headers or {})
    return response


async def _refused(_: Request, refusal: Refusal) -> Response:
    return refuse(native.DIALECT, refusal)
