"""Upgrades a running monitor of format 2, with real state, and kills the new one as it imports.

The earlier release comes from this clone's history. Kafka loses the older half of its messages
before the upgrade, so that only Redis still knows of them.
"""

import argparse
import json
import subprocess
import time
from collections import Counter
from pathlib import Path

from confluent_kafka import TopicPartition

from benchmarks.monitor_load import week_of_flags
from benchmarks.services import fresh_platform
from harness.monitoring import tracked_incidents
from harness.platform import Platform, eventually, real_services
from upstander.cases.store import open_database
from upstander.registry.redis_client import open_redis
from upstander.streamer import cluster
from upstander.streamer.monitor.app import monitored_topics

RELEASE = "6738a084d5eb33b91ef6af81b12640a13b03c351"
TOPICS = ("flags", "audits", "verdicts")


def released_program(folder: Path) -> list[str]:
    """The arguments with which Python runs the earlier release's commands."""
    archive = subprocess.run(["git", "archive", RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "--extract", "--directory", folder], input=archive, check=True)
    code = f"import sys; sys.path.insert(0, {str(folder)!r}); import upstander.cli as c; c.main()"
    return ["-c", code]


def send_week(platform: Platform, count: int) -> None:
    flags = week_of_flags("skewed", count)
    audits = [flag | {"flagged": True} for flag in flags if flag["audited"]]
    verdicts = [
        {name: flag[name], "classes": ["insult"] * (flag["score"] > 0.6)}
        for name, judged in (("id", audits), ("post_id", flags[::50]))
        for flag in judged
    ]
    for name, messages in zip(TOPICS, (flags, audits, verdicts), strict=True):
        platform.send(messages, platform.settings.topic(name))


def delete_older_half(platform: Platform) -> None:
    with cluster.reader(platform.settings) as consumer:
        held = cluster.extents(consumer, list(map(platform.settings.topic, TOPICS)))
    admin = platform.admin()
    middles = [TopicPartition(*partition, span.stop // 2) for partition, span in held.items()]
    for done in admin.delete_records(middles).values():
        done.result()


def estimates(platform: Platform, program: list[str]) -> list[dict]:
    outputs = (
        platform.run("estimates", "--unsettled", "--json", *by, program=program).stdout
        for by in ((), ("--by", "community"))
    )
    return list(map(json.loads, outputs))


def upgrade(platform: Platform, count: int) -> None:
    settings, released = platform.settings, released_program(platform.folder)
    redis, topics = open_redis(settings), monitored_topics(settings)
    send_week(platform, count)
    with platform.start("monitor", program=released) as monitor:
        platform.drain("monitor", [topic for topic in topics if "forgotten" not in topic], 900)
        eventually(lambda: not redis.keys(f"{settings.prefix}:incidents:*:delayed"))
        time.sleep(2)
        monitor.stop()
    before, sent = estimates(platform, released), platform.read("incidents")
    delete_older_half(platform)

    kills, seconds = 0, 0.5
    while True:
        monitor = platform.start("monitor", wait=False, session_timeout_seconds=1)
        eventually(lambda monitor=monitor: "Moving" in monitor.log(), 900)
        time.sleep(seconds := 2 * seconds)
        monitor.kill()
        if not redis.keys(f"{settings.prefix}:ledger:*"):
            break
        kills += 1
    with platform.start("monitor"), open_database(settings) as database:
        platform.send([None], settings.topic("audits"))  # for the group's offsets to be behind
        platform.drain_monitor(900)
        incidents = {
            found.id: found.model_dump(mode="json") for found in tracked_incidents(database)
        }

    latest = {found["id"]: found for found in sorted(sent, key=lambda found: found["updated_at"])}
    same = Counter(incidents.get(name) == latest.get(name) for name in incidents | latest)
    after = estimates(platform, ["-m", "upstander"])
    print(
        f"{count:,} flags, and {kills} kills during the import. Of the incidents, {same[True]:,} "
        f"are the same and {same[False]} differ, and {len(platform.read('incidents')) - len(sent)} "
        f"were sent again. The same estimates, overall and by community: {before == after}."
    )
    assert kills and before == after and not same[False]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flags", type=int, default=100_000)
    with real_services() as addresses, fresh_platform(addresses) as platform:
        upgrade(platform, parser.parse_args().flags)


if __name__ == "__main__":
    main()
