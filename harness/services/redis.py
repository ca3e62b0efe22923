"""A Redis server that keeps its data across a restart."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.services.containers import Container
from harness.services.programs import require_program, start_until
from upstander.streamer.processes import LOOPBACK, Process, free_port

IMAGE = "redis:7.4.9"


@dataclass(frozen=True)
class RedisServer:
    runner: Process | Container
    port: int

    @property
    def url(self) -> str:
        return f"redis://{LOOPBACK}:{self.port}/0"

    def start(self) -> None:
        start_until(self.runner, partial(_answers, self.port), "Redis")


@contextmanager
def run_redis(options: Sequence[str] = (), *, contained: bool = False) -> Iterator[RedisServer]:
    """Run `redis-server` with these options until the block ends."""
    port = free_port()
    command = ["redis-server", "--port", str(port), "--appendonly", "yes", "--save", "", *options]
    with TemporaryDirectory(prefix="upstander-redis-") as name:
        runner: Process | Container
        if contained:
            runner = Container(IMAGE, [*command, "--protected-mode", "no"], Path(name), [port])
        else:
            require_program("redis-server", apt="redis-server", brew="redis")
            runner = Process.server([*command, "--bind", LOOPBACK], Path(name))
        server = RedisServer(runner, port)
        try:
            server.start()
            yield server
        finally:
            runner.kill()


def _answers(port: int) -> bool:
    try:
        with socket.create_connection((LOOPBACK, port), 2) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(16).startswith((b"+PONG", b"-NOAUTH"))
    except OSError:
        return False
