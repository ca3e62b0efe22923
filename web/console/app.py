"""The `console` process: its pages behind the guard, its static files and its health checks."""

import gc
import logging
from collections.abc import Callable
from functools import partial

from sqlalchemy import select
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from upstander.cases.database import DatabaseUnavailable
from upstander.cases.readable import readable
from upstander.cases.store import open_database
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer.store.background import following
from upstander.streamer.store.verdict_topic import open_verdicts
from upstander.web.console import guard
from upstander.web.console.access.accounts import Role, account_row, add_account, has_lead
from upstander.web.console.access.credentials import Purpose, new_link
from upstander.web.console.access.oidc import Provider
from upstander.web.console.live_models import LiveModels
from upstander.web.console.request import STATIC_FOLDER, Console, Page, PageRequest
from upstander.web.console.routes import PAGES
from upstander.web.errors import Refused
from upstander.web.server import is_loopback, run_server

log = logging.getLogger(__name__)

DEMO_ACCOUNT = "demo"
# The demo's account has no password with which to sign in again.
_DEMO_SESSIONS = {"console_session_hours": 8760, "console_idle_minutes": 525_600}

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
_KEPT_FOR_GOOD = {"Cache-Control": "max-age=31536000, immutable"}
_OVER_TLS = {"Strict-Transport-Security": "max-age=31536000"}


def run_console(
    settings: Settings,
    host: str,
    port: int,
    *,
    on_ready: Callable[[str], None],
    demo: bool = False,
    models: LiveModels | None = None,
) -> None:
    """Serve until SIGTERM or SIGINT. `on_ready` is given a one-time link, if one is needed."""
    if not (settings.console_url or is_loopback(host)):
        raise UpstanderError(
            f"To serve {host}, set UPSTANDER_CONSOLE_URL to the address that people will open, "
            "such as https://review.example.org."
        )
    settings = settings.model_copy(update=_DEMO_SESSIONS if demo else {})
    provider = Provider(settings) if settings.oidc_issuer else None
    with (
        open_database(settings) as store,
        open_verdicts(store) as verdicts,
        following(store) as status,
    ):
        console = Console(store, verdicts, status, models or LiveModels(settings), provider, demo)
        log.info("The cases are kept in %s.", store.place)
        if console.site.is_exposed:
            log.warning("UPSTANDER_CONSOLE_URL has no TLS, so the network can read passwords.")

        def on_listening(address: str) -> None:
            if link := _starting_link(console):
                on_ready((settings.console_url or address) + link)

        readable("<p>This compiles what the first post would wait for.</p>")
        app = build_app(console)
        gc.freeze()  # or each full collection walks all that was imported, and stalls a page
        run_server(app, host, port, on_listening)


def _starting_link(console: Console) -> str | None:
    """Make a link that signs in to the demo, or that makes the first lead if there is none."""
    with console.store.writing() as connection:
        if not console.demo:
            return None if has_lead(connection) else new_link(connection, Purpose.FIRST_LEAD)
        if not account_row(connection, DEMO_ACCOUNT):
            add_account(connection, DEMO_ACCOUNT, Role.LEAD)
        return new_link(connection, Purpose.DEMO, DEMO_ACCOUNT)


def build_app(console: Console) -> Starlette:
    respond = partial(guard.respond, console)

    async def no_route(request: Request, _: Exception) -> Response:
        return await respond(Page("", _not_found, role=Role.STRANGER), request)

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
            *(Route(page.path, partial(respond, page), methods=page.methods) for page in PAGES),
            Mount("/static", _with_headers(StaticFiles(directory=STATIC_FOLDER), _KEPT_FOR_GOOD)),
            Route("/healthz", PlainTextResponse("200 OK\n"), methods=["GET"]),
            Route("/readyz", ready),
        ],
        middleware=[
            Middleware(_with_headers, _HEADERS | (_OVER_TLS if console.site.is_secure else {})),
            Middleware(ProxyHeadersMiddleware, list(console.store.settings.console_proxies)),
        ],
        exception_handlers={HTTPException: no_route},
    )
    app.router.redirect_slashes = False  # its redirects would name the address behind a proxy
    return app


def _not_found(_: PageRequest) -> Response:
    raise Refused("There is no page at this address.", 404)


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
