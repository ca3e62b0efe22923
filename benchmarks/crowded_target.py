"""What one more flag costs for a target who already has 50,000, beside a quiet target."""

import argparse
import gc
import random
import time
from collections.abc import Iterable
from tempfile import TemporaryDirectory

from benchmarks.monitor_load import flag
from harness.cases import record
from harness.monitoring import MonitorState
from upstander.cases.database import Database
from upstander.cases.ingest import ingest_records
from upstander.cases.store import open_database
from upstander.schemas.settings import HOUR, Settings

FLAGS, MORE = 50_000, 200
# How many hours the flags are spread over, and how many authors share them.
CROWDS = {"one attack": (40, 10**6), "ten days": (240, 10**6), "regulars": (240, 5_000)}


def cost(state: MonitorState, batches: Iterable[list[dict]]) -> tuple[float, list]:
    """The mean CPU-milliseconds of a batch, and the incident messages."""
    settings = state.database.settings
    records = [[record(settings, "flags", flag) for flag in flags] for flags in batches]
    gc.freeze()  # or the collector walks this benchmark's own flags, on our time
    started, sent = time.process_time(), []
    for batch in records:
        ingest_records(state.database, batch)
        state.take()
        sent += state.send()
    return (time.process_time() - started) / len(records) * 1000, sent


def measure(database: Database, crowd: str, batch_size: int) -> str:
    (hours, authors), draw = CROWDS[crowd], random.Random(0)
    end = (time.time() // HOUR - 1) * HOUR  # the next hour has room, so each further flag is kept

    def flagged(at: float, target: int = 0) -> dict:
        return flag(draw, at, target) | {"author": f"author{draw.randrange(authors)}"}

    state = MonitorState(database)
    flags = [flagged(end - hours * HOUR * (1 - n / FLAGS)) for n in range(FLAGS)]
    _, sent = cost(state, (flags[at : at + batch_size] for at in range(0, FLAGS, batch_size)))
    quiet, _ = cost(state, ([flagged(end + n, target=n + 1)] for n in range(MORE)))
    crowded, _ = cost(state, ([flagged(end + n)] for n in range(MORE - 1)))
    restarted, _ = cost(MonitorState(database), [[flagged(end + MORE)]])
    return (
        f"| {crowd} | {quiet:.2f} | {crowded:.2f} | {crowded / quiet:.1f} | {restarted:.0f} "
        f"| {len(sent):,} | {len({incident.id for incident in sent}):,} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=200, help="Of the first 50,000 flags.")
    parser.add_argument("--crowd", choices=CROWDS, action="append")
    options = parser.parse_args()
    print(
        "CPU-milliseconds for one more flag, on SQLite.\n\n"
        "| crowd | quiet target | crowded target | ratio (target 1) | the first after a restart "
        f"| messages on the way | incidents |\n{'|---' * 7}|"
    )
    for crowd in options.crowd or CROWDS:
        with (
            TemporaryDirectory() as folder,
            open_database(Settings(database=f"sqlite:///{folder}/cases")) as database,
        ):
            print(measure(database, crowd, options.batch_size), flush=True)


if __name__ == "__main__":
    main()
