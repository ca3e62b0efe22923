"""One HTTP endpoint for each process: /metrics, /healthz and /readyz."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from upstander.schemas.errors import UpstanderError
from upstander.schemas.records import Partition
from upstander.schemas.settings import Settings
from upstander.streamer.lag import Lag, LagMetrics

log = logging.getLogger(__name__)

_DEFAULT_PORTS = {"worker": range(9464, 9480), "monitor": range(9480, 9496)}
_OTHER_PORTS = range(9496, 9512)
_STUCK_SECONDS = 15
_HUNG_SECONDS = 120


class Health:
    """An app's liveness, readiness and consumer lag."""

    def __init__(self, metrics: CollectorRegistry, topics: Sequence[str] = ()) -> None:
        ProcessCollector(registry=metrics)
        self.delivery_retries = Counter(
            "upstander_delivery_retries",
            "Sends to Kafka that failed and were repeated.",
            registry=metrics,
        )
        self.lag = LagMetrics(metrics, topics)
        ready = Gauge("upstander_ready", "1 while /readyz answers 200.", registry=metrics)
        ready.set_function(self.ready)
        self._connected = self._stopping = False
        self._reported_at = time.monotonic()
        self._busy_since: tuple[float, ...] = ()  # of each batch in hand, the oldest first

    def report(self, lag: Mapping[Partition, Lag] | None, *, joined: bool) -> None:
        """Call every few seconds, with the latest lag, or None if the broker did not answer."""
        self._reported_at = time.monotonic()
        self._connected = joined and lag is not None
        if lag is not None:
            self.lag.report(lag)

    def stopping(self) -> None:
        self._stopping = True

    @contextmanager
    def handling(self) -> Iterator[None]:
        self._busy_since += (time.monotonic(),)
        yield
        self._busy_since = self._busy_since[1:]

    def healthy(self) -> bool:
        """Whether the event loop runs. Outages don't count: a restart would not fix them."""
        return time.monotonic() - self._reported_at < _HUNG_SECONDS

    def ready(self) -> bool:
        """Whether it has joined its group, the broker answers, and it is not stuck or stopping."""
        oldest = min((self._reported_at, *self._busy_since))
        stuck = time.monotonic() - oldest >= _STUCK_SECONDS
        return self._connected and not stuck and not self._stopping


@contextmanager
def serve_endpoint(
    settings: Settings, role: str, metrics: CollectorRegistry, health: Health
) -> Iterator[None]:
    checks = {"/healthz": health.healthy, "/readyz": health.ready}
    exposition: WSGIApplication = make_wsgi_app(metrics)

    def route(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if (check := checks.get(request["PATH_INFO"])) is None:
            return exposition(request, respond)
        status = "200 OK" if check() else "503 Service Unavailable"
        respond(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    with _listen(settings, role, route) as server:
        threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
        log.info("Metrics are at http://%s:%d/metrics.", settings.metrics_host, server.server_port)
        try:
            yield
        finally:
            server.shutdown()


class _Unlogged(WSGIRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


def _listen(settings: Settings, role: str, route: WSGIApplication) -> WSGIServer:
    chosen = settings.metrics_port
    for port in _DEFAULT_PORTS.get(role, _OTHER_PORTS) if chosen is None else [chosen]:
        with suppress(OSError):
            return make_server(settings.metrics_host, port, route, ThreadingWSGIServer, _Unlogged)
    raise UpstanderError(
        f"Can't serve metrics at {settings.metrics_host}:{port}; "
        "set UPSTANDER_METRICS_PORT to a free port."
    )
