"""The console's routes: its pages behind the guard, its static files and its health checks."""

from functools import partial

from sqlalchemy import select
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from upstander.cases.database import DatabaseUnavailable
from upstander.web.console.access.roles import Role
from upstander.web.console.guard import Guard
from upstander.web.console.pages import Console, Page, Refused, Visit
from upstander.web.console.rendering import static_files
from upstander.web.console.table import PAGES

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_OVER_TLS = {"Strict-Transport-Security": "max-age=31536000"}


def build_app(console: Console) -> Starlette:
    guard = Guard(console, [page for page in PAGES if page.menu])

    async def no_route(request: Request, _: Exception) -> Response:
        return await guard.respond(Page("", _not_found, role=Role.STRANGER), request)

    def ready(_: Request) -> Response:
        """Kafka is not asked: while it is down, the pages are needed to say so."""
        try:
            with console.store.reading() as connection:
                connection.execute(select(1))
        except DatabaseUnavailable:
            return PlainTextResponse("503 Service Unavailable\n", 503)
        return PlainTextResponse("200 OK\n")

    app = Starlette(
        routes=[
            *(Route(one.path, partial(guard.respond, one), methods=[one.method]) for one in PAGES),
            Route("/static/{name}", _static),
            Route("/healthz", _alive),
            Route("/readyz", ready),
        ],
        middleware=[
            Middleware(_with_headers, _HEADERS | (_OVER_TLS if console.site.is_secure else {})),
            Middleware(ProxyHeadersMiddleware, list(console.settings.console_proxies)),
        ],
        exception_handlers={HTTPException: no_route},
    )
    app.router.redirect_slashes = False  # its redirects would name the address behind a proxy
    return app


def _not_found(_: Visit) -> Response:
    raise Refused("There is no page at this address.", 404)


async def _alive(_: Request) -> Response:
    return PlainTextResponse("200 OK\n")


async def _static(request: Request) -> Response:
    if (file := static_files().get(request.path_params["name"])) is None:
        raise HTTPException(404)
    keep = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(file.content, headers=keep, media_type=file.media_type)


def _with_headers(app: ASGIApp, usual: dict[str, str]) -> ASGIApp:
    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in usual.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_with_headers)

    return respond
