"""Five reviewers share 1,000 cases through a real console, which is killed three times."""

import argparse
from contextlib import ExitStack

from benchmarks.services import fresh_platform
from harness.platform import real_services
from harness.reviewing import review_as_a_team
from harness.services.postgres import run_postgres


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true", help="in place of SQLite")
    postgres = parser.parse_args().postgres
    with ExitStack() as stack:
        addresses = stack.enter_context(real_services())
        platform, straight = (stack.enter_context(fresh_platform(addresses)) for _ in range(2))
        file = f"sqlite:///{platform.folder}/cases.sqlite"
        url = stack.enter_context(run_postgres()).url() if postgres else file
        platform.settings = platform.changed(database=url)
        done = review_as_a_team(platform, straight, 1_000, kills=3)
    wrong = {
        "shown to more than one reviewer": done.shown_to_several,
        "with no verdict in Kafka, or several": done.not_reviewed_once,
        "whose verdict in Kafka is not the one confirmed": done.not_as_confirmed,
    }
    print(f"{done.cases:,} cases; the kills cut off {done.interrupted} requests.")
    for what, cases in wrong.items():
        print(f"Cases {what}: {cases}")
    same = done.estimates == done.expected
    print(f"The estimates equal those from verdicts sent straight to Kafka: {same}")
    assert same and not any(wrong.values())


if __name__ == "__main__":
    main()
