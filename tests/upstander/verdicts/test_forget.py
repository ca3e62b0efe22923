import json
import re
import time

import pytest

from harness.messages import decision, monitor_messages
from upstander.measuring.incidents.records import digest
from upstander.scoring.registry.redis_client import open_redis
from upstander.streamer.incidents.publisher import records_of_flags
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.review.forgotten import forget
from upstander.streamer.review.queue import review_queue


def flag(name, author, **more):
    return decision(name, author=author, source="posts", **more)


def released_audit(name, **more):
    """As 0.1.0 wrote it: it names no topic and no person."""
    return decision(name, 0.1, author=None, audited=True, **more)


@pytest.fixture
def visible(platform, run, record):
    """The posts that `review` and `export` show. Only the ledger is given verdicts."""

    def visible():
        flags, audits = platform.read("flags"), platform.read("audits")
        record(flags, audits, [{"id": one["id"], "classes": []} for one in flags + audits])
        run("export", path := platform.folder / "out.jsonl")
        exported = {json.loads(line)["id"] for line in path.read_text().splitlines()}
        assert set(re.findall(r", post (\S+)", run("review", stdin="s\n" * 20).stdout)) == exported
        return exported

    return visible


def test_their_posts_leave_review_and_export_and_stay_out_after_a_flush(platform, run, visible):
    settings, topic = platform.settings, platform.settings.topic
    flags = [
        flag("by", "Alice", target="kim"),
        flag("to", "bob", target="Alice"),
        flag("mentions", "bob", target="kim", other_targets=["Alice"]),
        flag("other", "bob", target="kim"),
    ]
    platform.send(flags, topic("flags"))
    platform.send([flag("drawn", "Alice", score=0.1, audited=True)], topic("audits"))
    redis = open_redis(settings)
    new_posts = records_of_flags(monitor_messages(settings, flags).flags, settings)
    IncidentStore.of_flags(redis, settings).add(list(new_posts))

    missed = run("forget", "alice").stdout
    assert missed.startswith("Found nothing by or to 'alice'")
    assert "'Alice'" in missed
    assert len(visible()) == 5

    assert re.findall(r"\d+ [\w ]+", run("forget", "Alice").stdout) == [
        "3 incident records",
        "4 posts",
    ]
    assert visible() == {"other"}
    assert "since the last `forget`" in run("forget", "Alice").stdout

    redis.delete(*redis.keys(f"{settings.prefix}:*"))
    later = time.time() + 1
    late = {"at": later, "created_at": later - 60}
    platform.send([flag("new", "Alice", at=later), flag("late", "Alice", **late)], topic("flags"))
    platform.send([flag("late-audit", "Alice", score=0.1, audited=True, **late)], topic("audits"))
    assert visible() == {"other", "new"}


@pytest.mark.parametrize("release", ["0.1.0", "this"])
def test_a_released_audit_is_tied_to_them_by_its_flag_or_its_post(platform, visible, release):
    topic = platform.settings.topic
    audits = [released_audit(name) for name in ("flagged", "posted", "other", "unknown")]
    platform.send(audits, topic("audits"))
    platform.send([decision("flagged", author="Alice")], topic("flags"))
    authors = {"posted": "Alice", "other": "bob"}
    platform.send(
        {"id": name, "text": f"secret words of {name}", "author": author}
        for name, author in authors.items()
    )
    if release == "this":
        assert forget(platform.settings, "Alice").decisions == 2
        admin = platform.admin()
        admin.delete_topics([platform.posts_topic])[platform.posts_topic].result()
        forget(platform.settings, "Alice")
        assert platform.read("forgotten")[-1]["audits"] == ["id-flagged", "id-posted"]
    else:
        erasure, producer = {"digest": digest("Alice"), "at": time.time()}, platform.producer()
        producer.produce(topic("forgotten"), json.dumps(erasure), erasure["digest"])
        producer.flush()
    assert visible() == {"other", "unknown"}


def test_a_review_that_is_under_way_stops_showing_them(platform):
    flags = [flag("first", "bob"), flag("hers", "Alice", score=0.8), flag("last", "bob", score=0.7)]
    platform.send(flags, platform.settings.topic("flags"))
    with review_queue(platform.settings) as queue:
        waiting = (item.post_id for item, _ in queue.in_order())
        assert next(waiting) == "first"
        forget(platform.settings, "Alice")
        assert list(waiting) == ["last"]
