"""The time and memory that the costliest posts of the largest size take to judge.

    python -m benchmarks.largest_posts [MODEL...]

Each is padding with an insult in the middle, which must still be flagged.
"""

import re
import sys
import time
from pathlib import Path

from harness.padding import PADDINGS, padded
from upstander import Moderator
from upstander.schemas.post import MAX_POST_BYTES
from upstander.scoring.memory import release_freed_memory


def megabytes(field: str) -> int:
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def main() -> None:
    print("| model | padding | CPU seconds | more MB | flagged |\n|---|---|---|---|---|")
    for model in sys.argv[1:] or ["starter-fast", "starter"]:
        moderator = Moderator.load(model)
        moderator.judge([padded(kind, 3_000) for kind in PADDINGS])
        for kind in PADDINGS:
            text = padded(kind, MAX_POST_BYTES - 10_000)
            release_freed_memory()
            Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
            resident, started = megabytes("VmRSS"), time.process_time()
            (decision,) = moderator.judge([text])
            seconds, more = time.process_time() - started, megabytes("VmHWM") - resident
            print(f"| {model} | {kind} | {seconds:.1f} | {more} | {decision.flagged} |", flush=True)


if __name__ == "__main__":
    main()
