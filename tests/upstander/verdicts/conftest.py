import io
import sys
from types import SimpleNamespace

import pytest

from harness.messages import monitor_messages
from upstander.registry.redis_client import open_redis
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.services.apps import environment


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
def record(settings):
    """Put flags, audits and verdicts in the ledger, as a monitor would."""
    ledger = Ledger(open_redis(settings), settings)
    return lambda *kinds, **named: ledger.record(monitor_messages(settings, *kinds, **named))
