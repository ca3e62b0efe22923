"""A broker and a Redis for the demo and replays, which need nothing else to be installed."""

import os
import shutil
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from confluent_kafka import Producer
from fakeredis import TcpFakeServer
from pydantic import SecretStr

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.settings import Settings
from upstander.streamer.services.process import LOOPBACK, Process, free_port, start_until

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
def temporary_redis(settings: Settings) -> Iterator[tuple[Settings, str]]:
    """Run `redis-server`, or fakeredis without it. Yield the settings to reach it, and its name."""
    installed = shutil.which("redis-server")
    with _real_redis() if installed else _fake_redis() as port:
        url = SecretStr(f"redis://{LOOPBACK}:{port}/0")
        redis = {"redis": url, "redis_password": None, "redis_ca_file": None}
        yield settings.model_copy(update=redis), "redis-server" if installed else "fakeredis"


def redis_answers(port: int) -> bool:
    try:
        with socket.create_connection((LOOPBACK, port), 2) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(16).startswith((b"+PONG", b"-NOAUTH"))
    except OSError:
        return False


@contextmanager
def _real_redis() -> Iterator[int]:
    port = free_port()
    command = ["redis-server", "--port", str(port), "--bind", LOOPBACK, "--save", ""]
    with TemporaryDirectory(prefix="upstander-redis-") as folder:
        server = Process.server(command, Path(folder))
        try:
            start_until(server, partial(redis_answers, port), "Redis")
            yield port
        finally:
            server.kill()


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


@contextmanager
def _fake_redis() -> Iterator[int]:
    with _FakeServer((LOOPBACK, 0)) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
