"""Workers and monitors as child processes, for the demo, replays, tests and benchmarks."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample
from pydantic import SecretStr
from pydantic_core import to_jsonable_python

from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer.services.process import LOOPBACK, Process, free_port

_direct = build_opener(ProxyHandler({}))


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
        return {name: _revealed(one) for name, one in value.items()}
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
        own = settings.model_copy(update={"metrics_host": LOOPBACK, "metrics_port": self.port})
        super().__init__([sys.executable, *program, *arguments], log, env=environment(own))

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
