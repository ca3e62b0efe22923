"""The programs that the tests run, such as Java and redis-server."""

import os
import shutil
import subprocess
import sys

from upstander.schemas.errors import UpstanderError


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
        fix = f"brew install {brew}" if sys.platform == "darwin" else f"sudo apt-get install {apt}"
        raise UpstanderError(f"{program} is not installed; run `{fix}`.")
