"""Running a server in Docker, with the same controls as a child process."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from upstander.schemas.errors import import_extra
from upstander.streamer.processes import LOOPBACK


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


@cache
def docker_answers() -> bool:
    if not shutil.which("docker"):
        return False
    return subprocess.run(["docker", "info"], capture_output=True).returncode == 0
