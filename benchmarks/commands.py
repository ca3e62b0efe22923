"""What one run of an `upstander` command costs."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu_seconds: float
    peak_gib: float


def run_command(*arguments: str | Path) -> Cost:
    """Its output is thrown away."""
    command = [Path(sys.executable).with_name("upstander"), *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`upstander {' '.join(map(str, arguments))}` failed.")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20)
