"""Running a child process, and waiting for a server to answer."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, Self

from upstander.schemas.errors import UpstanderError

LOOPBACK = "127.0.0.1"
_START_SECONDS = 180
_STOP_SECONDS = 15


class Process:
    """A command whose output goes to a log file. It can be started again after it has ended.

    `options` are those of `subprocess.Popen`.
    """

    def __init__(self, command: Sequence[str], log: Path, **options: Any) -> None:
        self._command, self._log, self._options = command, log, options

    @staticmethod
    def server(command: Sequence[str], folder: Path) -> "Process":
        """In a session of its own, so that Ctrl-C lets its clients finish before it goes."""
        return Process(command, folder / "server.log", cwd=folder, start_new_session=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._popen.pid

    def start(self) -> Self:
        with self._log.open("ab") as log:
            self._popen = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options
            )
        return self

    def terminate(self) -> None:
        """Send SIGTERM, without waiting."""
        self._popen.terminate()

    def wait(self) -> int:
        return self._popen.wait()

    def stop(self) -> int:
        """Terminate it, kill it if that takes too long, and return its exit code."""
        self.terminate()
        try:
            return self._popen.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            return self.wait()

    def kill(self) -> None:
        self._popen.kill()
        self.wait()

    def pause(self) -> None:
        self._popen.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._popen.send_signal(signal.SIGCONT)

    def running(self) -> bool:
        return self._popen.poll() is None

    def log(self) -> str:
        return self._log.read_text(errors="replace")


class Runner(Protocol):
    """What `start_until` needs of a process or a container."""

    def start(self) -> object: ...
    def kill(self) -> None: ...
    def running(self) -> bool: ...
    def log(self) -> str: ...


def start_until(runner: Runner, answers: Callable[[], bool], name: str) -> None:
    """Start a server, and return when it answers."""
    runner.start()
    deadline = time.monotonic() + _START_SECONDS
    while not answers():
        if not runner.running() or time.monotonic() > deadline:
            log = runner.log()
            runner.kill()
            raise UpstanderError(f"{name} did not start; its log ends: {log[-1500:]}")
        time.sleep(0.1)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])
