"""A process's lag and health, and its HTTP endpoint: /metrics, /healthz and /readyz."""

import logging
import math
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from upstander.schemas.errors import UpstanderError
from upstander.schemas.records import Partition
from upstander.schemas.settings import Settings

log = logging.getLogger(__name__)

_WARN_SECONDS = 60
_DEFAULT_PORTS = {"worker": range(9464, 9480), "monitor": range(9480, 9496)}
_OTHER_PORTS = range(9496, 9512)
_STUCK_SECONDS = 15
_HUNG_SECONDS = 120


class Lag(NamedTuple):
    position: int
    waiting: int  # all messages after it
    blocked: int  # those of them that can't be read until an open transaction ends


class LagMetrics:
    """How far a consumer is behind, and the ways in which messages can fail to reach it."""

    def __init__(self, metrics: CollectorRegistry, topics: Sequence[str]) -> None:
        gauge = partial(Gauge, namespace="upstander", registry=metrics)
        labels = ["topic", "partition"]
        self._waiting = gauge(
            "consumer_lag", "Messages that wait in a partition of this process.", labels
        )
        self._stalled = gauge(
            "consumer_stalled_seconds", "How long they have waited with none read.", labels
        )
        self._missing = gauge("topic_missing", "1 while a topic to read does not exist.", ["topic"])
        self._lost = Counter(
            "upstander_lost_messages",
            "Messages that Kafka deleted before they were read.",
            ["topic"],
            registry=metrics,
        )
        for topic in topics:
            self._missing.labels(topic)
            self._lost.labels(topic)
        self._missing_topics: set[str] = set()
        self._since: dict[Partition, tuple[int, float]] = {}  # a position, and when it was reached
        self._warned: set[Partition] = set()

    def report(self, lags: Mapping[Partition, Lag]) -> None:
        now = time.monotonic()
        for revoked in self._since.keys() - lags.keys():
            del self._since[revoked]
            self._waiting.remove(*revoked)
            self._stalled.remove(*revoked)
        for partition, lag in lags.items():
            position, since = self._since.get(partition, (None, now))
            if position != lag.position or not lag.waiting:
                since = now
                self._warned.discard(partition)
            self._since[partition] = lag.position, since
            self._waiting.labels(*partition).set(lag.waiting)
            self._stalled.labels(*partition).set(now - since)
            blocked = 0 < lag.waiting == lag.blocked and now - since > _WARN_SECONDS
            if blocked and partition not in self._warned:
                log.warning("%s partition %d waits for a producer's open transaction.", *partition)
                self._warned.add(partition)

    def report_missing(self, topics: Collection[str]) -> None:
        for topic in self._missing_topics.symmetric_difference(topics):
            self._missing.labels(topic).set(topic in topics)
            if topic in topics:
                log.error("Kafka no longer has %s; waiting for it to be created again.", topic)
        self._missing_topics = set(topics)

    def count_lost(self, partition: Partition, offsets: range) -> None:
        self._lost.labels(partition.topic).inc(len(offsets))
        log.error(
            "Kafka deleted %d messages of %s partition %d, from offset %d, before we read them.",
            len(offsets),
            *partition,
            offsets.start,
        )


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
        self._busy_since = math.inf  # when the batch in hand arrived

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
        self._busy_since = time.monotonic()
        yield
        self._busy_since = math.inf

    def healthy(self) -> bool:
        """Whether the event loop runs. Outages don't count: a restart would not fix them."""
        return time.monotonic() - self._reported_at < _HUNG_SECONDS

    def ready(self) -> bool:
        """Whether it has joined its group, the broker answers, and it is not stuck or stopping."""
        stuck = time.monotonic() - min(self._reported_at, self._busy_since) >= _STUCK_SECONDS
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
