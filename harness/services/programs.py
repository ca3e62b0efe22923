"""The programs that the tests run, such as Java and redis-server."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upstander.schemas.errors import UpstanderError


def require_program(program: str, *, apt: str, brew: str) -> None:
    """Install a missing program where we may, and otherwise name the command that does."""
    with locked(Path(__file__)):
        if not shutil.which(program) and shutil.which("apt-get") and os.geteuid() == 0:
            _install(apt)
    if not shutil.which(program):
        fix = f"brew install {brew}" if sys.platform == "darwin" else f"sudo apt-get install {apt}"
        raise UpstanderError(f"{program} is not installed; run `{fix}`.")


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Tests run in several processes, and only one at a time may install."""
    with file.open() as opened:
        fcntl.flock(opened, fcntl.LOCK_EX)
        yield


def _install(package: str) -> None:
    print(f"Installing {package}", file=sys.stderr)
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    for step in (["update"], ["install", "-y", "--no-install-recommends", package]):
        subprocess.run(["apt-get", "-qq", *step], env=environment, stdout=subprocess.DEVNULL)
