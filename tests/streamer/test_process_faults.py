"""Workers die, freeze, come and go."""

from pathlib import Path

from harness.delivery import assert_nothing_lost, make_posts, start_worker
from harness.platform import eventually

HANGS = [str(Path(__file__).parent / "altered" / "hangs.py")]
SMALL_BATCHES = {"batch_size": 5, "session_timeout_seconds": 3}


def at_work(worker):
    eventually(lambda: worker.metric("upstander_posts_total"))
    return worker


def partitions_of(worker):
    lags = [sample for sample in worker.samples() if sample.name == "upstander_consumer_lag"]
    return sum(lag.labels["topic"].endswith(".posts") for lag in lags)


def test_killed_mid_batch_again_and_again(platform):
    platform.send(posts := make_posts(18_000))
    for _ in range(3):
        worker = start_worker(platform, **SMALL_BATCHES)
        before = platform.backlog()
        eventually(lambda: platform.backlog() < before)  # noqa: B023
        worker.kill()
        assert platform.backlog() > 0
    start_worker(platform)
    assert_nothing_lost(platform, posts)


def test_sigterm_drains_commits_and_exits_0(platform):
    platform.send(posts := make_posts(9_000))
    assert at_work(start_worker(platform, **SMALL_BATCHES)).stop() == 0
    assert 0 < platform.backlog() == len(posts) - len(platform.read("audits"))
    start_worker(platform)
    assert assert_nothing_lost(platform, posts).duplicated == 0


def test_a_process_that_hangs_as_it_dies_is_not_ready_and_still_ends(platform):
    failing = platform.start("failing", program=HANGS)
    platform.send([b"raise"])
    eventually(lambda: "handling" in failing.log() and not failing.ready())
    assert failing.get("/healthz")  # so it was still running
    eventually(lambda: not failing.running())
    assert failing.wait() == 1
    assert "stopped on ValueError" in failing.log()
    assert "secret" not in failing.log()
    assert platform.backlog("failing") == 1


def test_sigterm_ends_a_process_whose_event_loop_is_blocked(platform):
    platform.send([b"block"])
    blocked = platform.start("blocked", program=HANGS, wait=False)
    eventually(lambda: "handling" in blocked.log())
    assert blocked.stop() == 0
    assert platform.backlog("blocked") == 1


def test_frozen_worker_wakes_after_a_rebalance(platform):
    frozen = start_worker(platform, **SMALL_BATCHES)
    platform.send(posts := make_posts(6_000))
    at_work(frozen).pause()
    second = start_worker(platform)
    platform.drain()
    frozen.resume()
    eventually(lambda: partitions_of(frozen) and 0 < partitions_of(second) < 3)
    assert second.stop() == 0
    platform.send(later := make_posts(300, "later"))
    assert_nothing_lost(platform, posts + later)
    assert frozen.stop() == 0


def test_workers_join_and_leave_under_load(platform):
    platform.send(posts := make_posts(24_000))
    first = at_work(start_worker(platform, batch_size=1))
    second = at_work(start_worker(platform, batch_size=1))
    assert first.stop() == 0
    third = at_work(start_worker(platform, batch_size=1))
    assert second.stop() == 0
    assert platform.backlog() > 0
    start_worker(platform)
    assert third.stop() == 0
    assert_nothing_lost(platform, posts)
