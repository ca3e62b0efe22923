import io
import sys
from types import SimpleNamespace

import pytest

from harness.cases import fill
from upstander.streamer.processes import environment


@pytest.fixture
def run(settings, upstander, monkeypatch):
    """Run a command in this process, on the real services."""
    for name, value in environment(settings).items():
        if name.startswith("UPSTANDER_"):
            monkeypatch.setenv(name, value)

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        code, stdout, stderr = upstander(*arguments)
        return SimpleNamespace(returncode=code or 0, stdout=stdout, stderr=stderr)

    return run


@pytest.fixture
def record(store):
    """Put flags, audits and verdicts in the store, as a monitor would."""
    return lambda flags, audits=(), verdicts=(): fill(
        store, flags=flags, audits=audits, verdicts=verdicts
    )
