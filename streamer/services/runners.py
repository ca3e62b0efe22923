"""Two ways to run a server: as a child process, or in a container."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

from upstander.schemas.errors import UpstanderError, import_extra

LOOPBACK = "127.0.0.1"


class Runner(Protocol):
    def start(self) -> None: ...
    def kill(self) -> None: ...
    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def running(self) -> bool: ...
    def log(self) -> str: ...


class Process:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command = command
        self._log = folder / "server.log"

    def start(self) -> None:
        # In a session of its own, so that Ctrl-C lets clients finish before their server goes.
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, cwd=self._log.parent, start_new_session=True
            )

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def pause(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def running(self) -> bool:
        return self._process.poll() is None

    def log(self) -> str:
        return self._log.read_text(errors="replace")


class Container:
    """The folder has the same path inside, and holds all state, so a restart finds it again."""

    def __init__(self, image: str, command: Sequence[str], folder: Path, ports: list[int]) -> None:
        containers = import_extra("testcontainers.core.container", "stack")
        self._container = containers.DockerContainer(
            image,
            command=list(command),
            volumes=[(str(folder), str(folder), "rw")],
            entrypoint="",
            user=os.getuid(),
            working_dir=str(folder),
        )
        for port in ports:
            self._container.with_bind_ports(port, (LOOPBACK, port))
        self._started = False

    def start(self) -> None:
        self._container.start()
        self._started = True

    def kill(self) -> None:
        if self._started:
            self._container.stop()
        self._started = False

    def pause(self) -> None:
        self._container.get_wrapped_container().pause()

    def resume(self) -> None:
        self._container.get_wrapped_container().unpause()

    def running(self) -> bool:
        self._container.reload()
        return self._container.status not in ("exited", "dead")

    def log(self) -> str:
        return b"".join(self._container.get_logs()).decode(errors="replace")


def start_until(runner: Runner, answers: Callable[[], bool], name: str) -> None:
    """Start a server, and return when it answers."""
    runner.start()
    deadline = time.monotonic() + 180
    while not answers():
        if not runner.running() or time.monotonic() > deadline:
            log = runner.log()
            runner.kill()
            raise UpstanderError(f"{name} did not start; its log ends: {log[-1500:]}")
        time.sleep(0.1)


@cache
def docker_answers() -> bool:
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def require_program(program: str, *, apt: str, brew: str) -> None:
    """Install a missing program where we may, and otherwise name the command that does."""
    if shutil.which(program):
        return
    if shutil.which("apt-get") and os.geteuid() == 0:
        print(f"Installing {apt}", file=sys.stderr)
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for step in (["update"], ["install", "-y", "--no-install-recommends", apt]):
            subprocess.run(["apt-get", "-qq", *step], env=environment, stdout=subprocess.DEVNULL)
    if not shutil.which(program):
        mend = f"brew install {brew}" if sys.platform == "darwin" else f"sudo apt-get install {apt}"
        raise UpstanderError(f"{program} is not installed; run `{mend}`.")
