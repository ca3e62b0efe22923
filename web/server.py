"""Running an app on uvicorn, and telling this machine's requests from the rest."""

import asyncio
import logging
import re
import signal
import socket
from collections.abc import Callable
from ipaddress import ip_address
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from upstander.schemas.errors import UpstanderError

log = logging.getLogger(__name__)

HEAD_BYTES = 65_536
HEAD_SECONDS = 10.0
_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's, so that it closes first
_STOP_SECONDS = 30
_UPGRADE = re.compile(rb"\r\nupgrade: h2c", re.IGNORECASE)


def run_server(
    app: ASGIApp, host: str, port: int, on_listening: Callable[[str], None] = lambda _: None
) -> None:
    """Serve until SIGTERM or SIGINT, and then finish the requests that have begun.

    `on_listening` is given the server's address, once its port is open.
    """
    server = server_for(app)
    # Once it has stopped, uvicorn raises the signal again, which would end the process with it.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    with _listen(host, port) as listener:
        name = f"[{host}]" if ":" in host else host
        address = f"http://{name}:{listener.getsockname()[1]}"
        log.info("Listening at %s/.", address)
        on_listening(address)
        server.run([listener])


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # a URL can hold a key
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    return uvicorn.Server(config)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        why = (error.strerror or "").partition(" (")[0]
        raise UpstanderError(
            f"Can't listen at {host}:{port} ({why}); choose another --host or --port."
        ) from None


class _Protocol(HttpToolsProtocol):
    """Adds limits on the size of headers and on the time that they take, which uvicorn lacks."""

    _timer: asyncio.TimerHandle | None = None
    _header_bytes = 0  # in a row; headers can follow a body too

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(_without_upgrade(data) if self._is_idle() else data)
        if self._header_bytes > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too large.")
        if self._is_idle():  # so this was part of a head, or more of a body that was refused
            self._start_timer()

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        self._stop_timer()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _start_timer(self) -> None:
        self._timer = self._timer or self.loop.call_later(HEAD_SECONDS, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None


def _without_upgrade(data: bytes) -> bytes:
    """Java's HTTP client offers HTTP/2 by default, and uvicorn would then drop the body."""
    head, blank_line, body = data.partition(b"\r\n\r\n")
    return _UPGRADE.sub(b"", head) + blank_line + body


def is_loopback(host: str) -> bool:
    """No name is looked up, since what it points to can change.

    >>> [is_loopback(host) for host in ("localhost", "::1", "0.0.0.0", "", "localhost.example")]
    [True, True, False, False, False]
    """
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def is_local_host(header: str) -> bool:
    """Whether a `Host` header names this machine.

    >>> [is_local_host(host) for host in ("[::1]:80", "localhost:x", "a@localhost", "example.org")]
    [True, False, False, False]
    """
    try:
        url = urlsplit(f"//{header}")
        is_plain = url.netloc == header and url.username is None and url.port != 0
    except ValueError:
        return False
    return is_plain and is_loopback(url.hostname or "")


def is_local_request(headers: Headers) -> bool:
    """False for what a proxy passes on under a public name, or another site's page sends.

    Both reach a loopback port. A browser gives that site as the origin or, if the site has pointed
    its own name at this machine, as the host.
    """
    host = headers.get("host", "localhost")
    return is_local_host(host) and headers.get("origin") in (None, f"http://{host}")
