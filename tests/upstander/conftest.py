import logging
import sys

import pytest

from upstander.cli import main


@pytest.fixture
def upstander(monkeypatch, capsys):
    """Run a command in this process, and give its exit code, stdout and stderr."""

    monkeypatch.setattr(logging.getLogger("upstander"), "handlers", [])

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["upstander", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run
