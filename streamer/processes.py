"""Workers and monitors as child processes, for the demo and replays."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample
from pydantic import SecretStr
from pydantic_core import to_jsonable_python

from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings

LOOPBACK = "127.0.0.1"
_STOP_SECONDS = 15
_direct = build_opener(ProxyHandler({}))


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


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def environment(settings: Settings) -> dict[str, str]:
    """The environment for a child with exactly these settings. Flags would show secrets in ps."""
    variables = {name: os.environ[name] for name in os.environ if name[:10].upper() != "UPSTANDER_"}
    for name, value in _revealed(settings.model_dump(exclude_unset=True)).items():
        if isinstance(value, list):
            value = ",".join(value)
        if value is not None:
            text = value if isinstance(value, str) else json.dumps(value)
            variables[f"UPSTANDER_{name.upper()}"] = text
    return variables


def _revealed(value: Any) -> Any:
    """As JSON would hold it, but with its secrets in the clear."""
    if isinstance(value, dict):
        return {name: _revealed(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_revealed, value))
    return value.get_secret_value() if isinstance(value, SecretStr) else to_jsonable_python(value)


class AppProcess(Process):
    """An `upstander` command, such as the worker, with its metrics on a free port."""

    def __init__(
        self,
        settings: Settings,
        arguments: Sequence[str],
        log: Path,
        program: Sequence[str] = ("-P", "-m", "upstander"),
    ) -> None:
        self.name, self.port = arguments[0], free_port()
        settings = settings.model_copy(update={"metrics_host": LOOPBACK, "metrics_port": self.port})
        super().__init__([sys.executable, *program, *arguments], log, env=environment(settings))

    def raise_if_ended(self) -> None:
        """Raise an error with the last line of its log, if it is no longer running."""
        if not self.running():
            last_line = self.log().strip().rpartition("\n")[2]
            raise UpstanderError(f"The {self.name} ended early: {last_line}")

    def get(self, path: str) -> str | None:
        """A page of its endpoint, or None where that does not answer with 200."""
        try:
            with _direct.open(f"http://{LOOPBACK}:{self.port}{path}", timeout=5) as response:
                return str(response.read().decode())
        except OSError:
            return None

    def ready(self) -> bool:
        self.raise_if_ended()
        return self.get("/readyz") is not None

    def samples(self) -> list[Sample]:
        families = text_string_to_metric_families(self.get("/metrics") or "")
        return [sample for family in families for sample in family.samples]

    def metric(self, name: str, labels: Mapping[str, str] | None = None) -> float:
        """The sum of the samples that have this name and these labels."""
        wanted = (labels or {}).items()
        return sum(s.value for s in self.samples() if s.name == name and wanted <= s.labels.items())
