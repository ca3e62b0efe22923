"""The monitor as a process, on real Kafka and Redis."""

import pytest
import redis

from harness.messages import traffic
from harness.platform import eventually
from harness.services.redis import run_redis
from upstander.measuring.summary import Counts
from upstander.streamer.monitor.queries import backlog, current_estimates

STARTING_AT_ZERO = {
    "upstander_eviction_rebuilds_total",
    "upstander_incidents_total",
    "upstander_monitor_invalid_messages_total",
    "upstander_refused_verdicts",
}


def settled(settings):
    eventually(lambda: backlog(settings) == 0)
    return current_estimates(settings, settled=False)


def counts(*streams):
    flags, audits, verdicts = (
        sum(len(getattr(one, kind)) for one in streams) for kind in ("flags", "audits", "verdicts")
    )
    return Counts(flags, audits, verdicts, audits)


def gauges(monitor):
    return {
        (sample.name, *sample.labels.values()): sample.value
        for sample in monitor.samples()
        if "bound" in sample.labels
    }


@pytest.fixture
def own_redis(platform):
    with run_redis() as server:
        platform.settings = platform.changed(redis=server.url, settle_seconds=1)
        yield server


def test_gauges_are_absent_until_verdicts_come_and_bad_messages_are_only_counted(platform):
    made, topic = traffic(1500), platform.settings.topic
    monitor = platform.start("monitor", settle_seconds=1)
    platform.send(made.flags, topic("flags"))
    platform.send(made.audits, topic("audits"))
    eventually(lambda: monitor.metric("upstander_window_audits") == len(made.audits))
    assert gauges(monitor) == {}
    zeros = [one for one in monitor.samples() if one.name in STARTING_AT_ZERO]
    assert [one.value for one in zeros] == [0] * 9

    bad = [b"\xff", b"[]", {"post_id": "p1", "class": "a secret"}, None]
    platform.send([*bad, {"id": "typo"}, *made.verdicts], topic("verdicts"))
    eventually(lambda: monitor.metric("upstander_window_verdicts") == len(made.verdicts))
    found = gauges(monitor)
    for figure in ("false_alarm_rate", "recall", "precision"):
        low, high = (found[f"upstander_{figure}", end, "all", "m1"] for end in ("low", "high"))
        assert low < getattr(made.truth, figure) < high
    assert monitor.metric("upstander_monitor_invalid_messages_total", {"topic": "verdicts"}) == 3
    eventually(lambda: monitor.metric("upstander_refused_verdicts", {"reason": "no_decision"}) == 1)
    assert monitor.stop() == 0
    assert "secret" not in monitor.log()


def test_a_killed_monitor_and_a_second_one_change_no_count(platform):
    made = traffic(3000)
    first = platform.start("monitor", batch_size=20)
    made.send(platform)
    eventually(lambda: first.metric("upstander_monitor_messages_total"))
    first.kill()
    made.send(platform)
    pair = [platform.start("monitor", wait=False, settle_seconds=1) for _ in range(2)]
    assert settled(platform.settings)["all"].counts == counts(made)
    for monitor in pair:
        eventually(
            lambda one=monitor: one.metric("upstander_window_verdicts") == len(made.verdicts)
        )
    eventually(lambda: gauges(pair[0]) == gauges(pair[1]) != {})


def test_an_outage_only_delays_it_and_lost_state_is_rebuilt(platform, own_redis):
    early, late = traffic(600), traffic(600, name="late")
    client = redis.from_url(own_redis.url)
    monitor = platform.start("monitor")
    early.send(platform)
    assert settled(platform.settings)["all"].counts == counts(early)
    backup = {key: client.dump(key) for key in client.scan_iter()}

    own_redis.runner.kill()
    late.send(platform)
    eventually(lambda: "WARNING" in monitor.log() and not monitor.metric("upstander_ledger_up"))
    own_redis.start()
    whole = settled(platform.settings)
    assert whole["all"].counts == counts(early, late)

    for restored in ({}, backup):
        with client.pipeline() as at_once:
            at_once.flushall()
            for key, value in restored.items():
                at_once.restore(key, 0, value)
            at_once.execute()
        assert settled(platform.settings) == whole
    assert monitor.log().count("being rebuilt") >= 2


def test_without_redis_it_says_so_and_ends(platform, own_redis):
    own_redis.runner.kill()
    ended = platform.run("monitor")
    assert ended.returncode == 1
    assert ended.stderr.startswith("Can't reach Redis")
