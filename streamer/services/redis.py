"""A Redis server that keeps its data across a restart."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from upstander.streamer.services.runners import (
    LOOPBACK,
    Container,
    Process,
    Runner,
    free_port,
    require_program,
    start_until,
)

IMAGE = "redis:7.4.2"


@dataclass(frozen=True)
class RedisServer:
    runner: Runner
    port: int

    @property
    def url(self) -> str:
        return f"redis://{LOOPBACK}:{self.port}/0"

    def start(self) -> None:
        start_until(self.runner, self._answers, "Redis")

    def _answers(self) -> bool:
        try:
            with socket.create_connection((LOOPBACK, self.port), 2) as connection:
                connection.sendall(b"PING\r\n")
                return connection.recv(16).startswith((b"+PONG", b"-NOAUTH"))
        except OSError:
            return False


@contextmanager
def run_redis(options: Sequence[str] = (), *, contained: bool = False) -> Iterator[RedisServer]:
    """Run `redis-server` with these options until the block ends."""
    port = free_port()
    command = ["redis-server", "--port", str(port), "--appendonly", "yes", "--save", "", *options]
    with TemporaryDirectory(prefix="upstander-redis-") as name:
        runner: Runner
        if contained:
            runner = Container(IMAGE, [*command, "--protected-mode", "no"], Path(name), [port])
        else:
            require_program("redis-server", apt="redis-server", brew="redis")
            runner = Process([*command, "--bind", LOOPBACK], Path(name))
        server = RedisServer(runner, port)
        try:
            server.start()
            yield server
        finally:
            runner.kill()
