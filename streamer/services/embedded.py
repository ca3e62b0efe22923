"""Stand-ins that need nothing but pip. They are for the demo, never for a measurement."""

import os
import shutil
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Producer
from fakeredis import TcpFakeServer

from upstander.streamer.services.redis import run_redis
from upstander.streamer.services.runners import LOOPBACK

EMBEDDED_KAFKA_VERSION = "2.1"  # the mock can't be asked for its own


@contextmanager
def embedded_broker(topics: Sequence[str]) -> Iterator[str]:
    """librdkafka's mock cluster, which lives as long as its client. It gives its address."""
    client = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    for topic in topics:
        client.list_topics(topic, timeout=10)  # asking about a topic is what creates it
    (broker,) = client.list_topics(timeout=10).brokers.values()
    yield f"{broker.host}:{broker.port}"


@contextmanager
def temporary_redis() -> Iterator[tuple[str, str]]:
    """A Redis for one run: `redis-server` if there is one. It gives its URL, and which it is."""
    if shutil.which("redis-server"):
        with run_redis() as server:
            yield server.url, "redis-server"
    else:
        with _fake_redis() as url:
            yield url, "fakeredis"


class _FakeServer(TcpFakeServer):
    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        return _BlockingSendSocket(fileno=connection.detach()), address


class _BlockingSendSocket(socket.socket):
    """fakeredis makes its sockets non-blocking, and then fails on a reply as large as a bundle."""

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        self.setblocking(True)
        super().sendall(data, flags)
        os.set_blocking(self.fileno(), False)


@contextmanager
def _fake_redis() -> Iterator[str]:
    with _FakeServer((LOOPBACK, 0)) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"redis://{LOOPBACK}:{server.server_address[1]}/0"
        finally:
            server.shutdown()
