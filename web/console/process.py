"""The `console` process: the pages, and the threads that fill their database."""

import gc
import logging
from collections.abc import Callable

from upstander.cases.database import Database
from upstander.cases.readable import readable
from upstander.cases.store import open_database
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer.store.background import following
from upstander.streamer.store.verdict_topic import open_verdicts
from upstander.web.console.access.accounts import account_row, add_account, has_lead
from upstander.web.console.access.links import Purpose, new_link
from upstander.web.console.access.oidc import Provider
from upstander.web.console.access.roles import Role
from upstander.web.console.app import build_app
from upstander.web.console.live_models import LiveModels
from upstander.web.console.pages import Console
from upstander.web.loopback import is_loopback
from upstander.web.server import run_server

log = logging.getLogger(__name__)

DEMO_ACCOUNT = "demo"
# The demo's account has no password with which to sign in again.
_DEMO_SESSIONS = {"console_session_hours": 8760, "console_idle_minutes": 525_600}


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
            if link := _demo_link(store) if demo else _first_link(store):
                on_ready((settings.console_url or address) + link)

        readable("<p>This compiles what the first post would wait for.</p>")
        app = build_app(console)
        gc.freeze()  # or each full collection walks all that was imported, and stalls a page
        run_server(app, host, port, on_listening)


def _first_link(store: Database) -> str | None:
    with store.writing() as connection:
        return None if has_lead(connection) else new_link(connection, Purpose.FIRST_LEAD)


def _demo_link(store: Database) -> str:
    with store.writing() as connection:
        if not account_row(connection, DEMO_ACCOUNT):
            add_account(connection, DEMO_ACCOUNT, Role.LEAD)
        return new_link(connection, Purpose.DEMO, DEMO_ACCOUNT)
