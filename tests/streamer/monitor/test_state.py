"""How the state is stored: its tables, and the logs of subjects with many posts."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from statistics import median
from types import SimpleNamespace

import pytest

from harness.messages import decision, monitor_messages
from harness.monitoring import MonitorState, all_that_redis_holds, open_incidents, stored_states
from upstander.measuring.incidents.records import FLAG_RETENTION, Subject, decision_key, digest
from upstander.measuring.incidents.state import SubjectState
from upstander.measuring.incidents.tracker import IncidentTracker
from upstander.registry.redis_client import open_redis
from upstander.schemas.incident_settings import DAY, HOUR
from upstander.streamer.incidents import store, transaction
from upstander.streamer.incidents.forgetting import erase
from upstander.streamer.incidents.publisher import records_of_flags
from upstander.streamer.state import tables
from upstander.streamer.state.compare_and_set import Transaction
from upstander.streamer.state.contention import FairRetry
from upstander.streamer.state.tables import Fields, Table


@pytest.fixture
def clock(monkeypatch):
    """It stands still until `now` is changed."""
    clock = SimpleNamespace(now=time.time() // HOUR * HOUR, time=lambda: clock.now)
    for module in (tables, store, transaction):
        monkeypatch.setattr(module, "time", clock)
    return clock


def crowd(count, at, step=60, target="kim"):
    """A flag from each of this many people, up to a time."""
    return [
        decision(f"{target}-p{n}", at=at - (count - n) * step, author=f"fan{n}.", target=target)
        for n in range(count)
    ]


def contents(incidents):
    unordered = {"id", "supersedes", "opened_at", "updated_at"}
    return sorted(
        one.model_dump_json(exclude=unordered) for one in incidents if one.status == "open"
    )


def test_a_value_is_in_one_period_s_hash_and_lasts_from_its_latest_write(settings, clock):
    redis, table = open_redis(settings), Table(f"{settings.prefix}:table", 10 * DAY, DAY)

    def read_and_write(**values):
        fields = Fields(attempt := Transaction(redis), [table])
        found = fields.read(["a", "b"])
        fields.write(table, values)
        assert attempt.commit()
        return found

    read_and_write(a=b"1", b=b"\x00\xff")
    clock.now += 10 * DAY
    assert read_and_write(a=b"2") == {"a": b"1", "b": b"\x00\xff"}
    assert sorted(map(len, tables.scan(redis, [table])))[-2:] == [1, 1]
    clock.now += DAY
    assert read_and_write() == {"a": b"2"}


@pytest.mark.parametrize(
    ("field", "commits"), [("held", False), ("absent", False), ("other", True)]
)
def test_a_transaction_fails_only_if_a_field_that_it_read_has_changed(settings, field, commits):
    redis, key = open_redis(settings), f"{settings.prefix}:hash"
    redis.hset(key, "held", "1")
    attempt = Transaction(redis)
    attempt.read([key], [*map(str, range(9_000)), "held", "absent"])
    attempt.write(key, dict.fromkeys(map(str, range(9_000)), b"mine"))
    redis.hset(key, field, "2")
    assert (attempt.commit(), redis.hexists(key, "8999")) == (commits, commits)
    redis.delete(key)


def test_a_process_that_has_lost_a_race_goes_before_the_others(settings):
    slow, quick = (FairRetry(open_redis(settings), f"{settings.prefix}:lock") for _ in range(2))
    order, waiting = [], []

    def attempt():
        order.append("slow")
        if len(order) == 1:
            return None
        waiting.append(others.submit(quick.until_done, lambda: order.append("quick") or True))
        wait(waiting, timeout=0.1)
        return order.append("slow is done") or True

    with ThreadPoolExecutor(1) as others:
        slow.until_done(attempt)
    assert order == ["slow", "slow", "slow is done", "quick"]


def test_monitors_that_share_busy_subjects_find_what_one_pass_in_memory_does(settings, clock):
    draw, people = random.Random(0), ["kim", "lee", *(f"u{n}" for n in range(40)), None]
    posts = [
        decision(
            str(number),
            at=clock.now - draw.choice([1, 3, 20]) * DAY * draw.random(),
            author=draw.choice(people),
            target=draw.choice(["kim", "kim", "kim", "lee", "u1", None]),
            thread="t",
        )
        for number in range(700)
    ]
    flags = posts + [one | {"id": f"edit of {one['id']}"} for one in posts[:200]]
    overturned = draw.sample(flags, 90)
    messages = [("flags", one) for one in flags + flags[:90]]
    messages += [("verdicts", {"id": one["id"], "classes": []}) for one in overturned]
    draw.shuffle(messages)

    def run_monitor(own):
        monitor = MonitorState(settings)
        for start in range(0, len(own), 8):
            batch = defaultdict(list)
            for kind, message in own[start : start + 8]:
                batch[kind].append(message)
            monitor.take(**batch)

    with ThreadPoolExecutor(3) as monitors:
        list(monitors.map(run_monitor, [messages[n::3] for n in range(3)]))
    restarted = MonitorState(settings)
    sent = restarted.send()
    clock.now += 60
    latest = {one.id: one for one in sent + restarted.send()}

    states, by_subject = defaultdict(SubjectState), defaultdict(list)
    gone = {decision_key(one["id"]) for one in overturned}
    for subject, record in records_of_flags(monitor_messages(settings, flags).flags, settings):
        by_subject[subject] += [record] * (record.id not in gone)
    tracker = IncidentTracker(lambda _: states, restarted.store.rules, FLAG_RETENTION, clock.now)
    tracker.add(by_subject)
    expected = contents(tracker.changed_incidents())
    assert contents(open_incidents(restarted.store)) == contents(latest.values()) == expected
    assert len(expected) > 40


def test_a_monitor_does_not_trust_its_memory_once_redis_has_gone_back(settings, clock):
    first, second, redis = MonitorState(settings), MonitorState(settings), open_redis(settings)
    flags = crowd(43, clock.now)
    first.take(flags=flags[:40])
    backup = {key: redis.dump(key) for key in redis.keys(f"{settings.prefix}:*")}
    first.take(flags=flags[40:41])
    for key, value in backup.items():
        redis.restore(key, DAY * 1000, value, replace=True)
    second.take(flags=flags[41:42])
    first.take(flags=flags[42:])
    assert [one.posts for one in open_incidents(first.store)] == [42]
    first.take(flags=flags)
    assert [one.posts for one in open_incidents(first.store)] == [43]


def test_a_busy_subject_s_incident_is_sent_seldom_unless_it_is_urgent(settings, clock):
    monitor, flags = MonitorState(settings), crowd(240, clock.now)
    monitor.take(flags=flags[:220])
    (opened,) = monitor.send()
    for one in flags[220:]:
        monitor.take(flags=[one])
        assert monitor.send() == []
    assert monitor.store.has_unsent()

    clock.now += 10
    assert [(one.id, one.posts) for one in MonitorState(settings).send()] == [(opened.id, 240)]
    assert not monitor.store.has_unsent()
    monitor.take(flags=[flags[-1] | {"id": f"again{n}", "post_id": str(n)} for n in range(2)])
    assert [(one.kind, one.posts) for one in monitor.send()] == [("repeated_harassment", 3)]


def test_one_more_flag_for_a_busy_subject_moves_little_data(settings, clock, monkeypatch):
    monitor, flags, moved = MonitorState(settings), crowd(3_020, clock.now), []
    monitor.take(flags=flags[:3_000])
    monitor.send()
    commit = Transaction.commit

    def measured(attempt):
        moved[-1] += sum(map(len, attempt._found + attempt._values))
        return commit(attempt)

    monkeypatch.setattr(Transaction, "commit", measured)
    for one in flags[3_000:]:
        moved.append(0)
        monitor.take(flags=[one])
    assert 0 < median(moved) < 3_000 < len(all_that_redis_holds(settings)) / 100


def test_forgetting_leaves_no_name_in_a_log_and_no_link_in_the_ledger(settings, clock):
    monitor, redis = MonitorState(settings), open_redis(settings)
    flags = crowd(260, clock.now, step=1)
    for start in range(240, -1, -20):  # the hour is full, so earlier posts push out later ones
        monitor.take(flags=flags[start : start + 20])
        monitor.send()
    clock.now += 10
    monitor.send()
    held = [one.author for state in stored_states(monitor.store) for one in state.posts.values()]
    assert "fan210." not in held and "fan210." in all_that_redis_holds(settings)

    assert erase(redis, settings, {digest("fan210."): clock.now, digest("fan5."): clock.now}) == 1
    assert [one.posts for one in monitor.send()] == [199]
    monitor.take(flags=[flags[5], flags[210]])
    assert not any(name in all_that_redis_holds(settings) for name in ("fan5.", "fan210."))

    assert erase(redis, settings, {digest("kim"): clock.now}) == 199
    monitor.take(flags=flags, verdicts=[{"id": flags[0]["id"], "classes": []}])
    clock.now += 10
    assert monitor.send() == []
    assert not any(name in all_that_redis_holds(settings) for name in ("kim", Subject("kim").key))


def test_a_verdict_reaches_an_incident_after_its_flag_has_left_the_ledger(settings, clock):
    monitor, flags = MonitorState(settings, clock.time), crowd(6, clock.now)
    monitor.take(flags=flags)
    clock.now += 29 * DAY
    assert list(monitor.ledger.decisions(range(2**40))) == []
    said = {"classes": [], "at": clock.now}
    monitor.take(verdicts=[said | {"id": flags[0]["id"]}, said | {"post_id": flags[1]["post_id"]}])
    assert [one.posts for one in open_incidents(monitor.store)] == [4]
