"""A broker and a Redis for the demos, which need nothing else to be installed."""

import os
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Producer
from fakeredis import TcpFakeServer
from pydantic import SecretStr

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.settings import Settings
from upstander.streamer.processes import LOOPBACK

_KAFKA_VERSION = "2.1"  # the mock can't be asked for its own


@contextmanager
def embedded_broker(settings: Settings, topics: Sequence[str]) -> Iterator[Settings]:
    """Run librdkafka's mock cluster with these topics, and yield the settings to reach it."""
    client = Producer({"test.mock.num.brokers": 1, "log_level": 0})  # it lives as long as this
    for topic in topics:
        client.list_topics(topic, timeout=10)  # asking about a topic is what creates it
    (broker,) = client.list_topics(timeout=10).brokers.values()
    plain = ConnectionSettings(
        broker=(f"{broker.host}:{broker.port}",), kafka_version=_KAFKA_VERSION
    )
    kafka = {name: value for name, value in plain if not name.startswith("redis")}
    yield settings.model_copy(update=kafka)


@contextmanager
def embedded_redis(settings: Settings) -> Iterator[Settings]:
    """Run fakeredis, and yield the settings to reach it."""
    with _FakeServer((LOOPBACK, 0)) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        url = SecretStr(f"redis://{LOOPBACK}:{server.server_address[1]}/0")
        redis = {"redis": url, "redis_password": None, "redis_ca_file": None}
        try:
            yield settings.model_copy(update=redis)
        finally:
            server.shutdown()


class _FakeServer(TcpFakeServer):
    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        return _BlockingSendSocket(fileno=connection.detach()), address


class _BlockingSendSocket(socket.socket):
    """fakeredis makes its sockets non-blocking, and then fails on a large reply."""

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        self.setblocking(True)
        super().sendall(data, flags)
        os.set_blocking(self.fileno(), False)
