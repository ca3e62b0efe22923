"""The broker goes away, or says no."""

from base64 import b64decode
from pathlib import Path

from harness.delivery import (
    CRUEL,
    assert_nothing_lost,
    flagged_offline,
    make_posts,
    outcome,
    start_worker,
)
from harness.platform import as_bytes, eventually
from upstander.streamer.topics import create_topics

ACKS_EARLY = [str(Path(__file__).parent / "altered" / "acks_early.py")]


def under_load(platform):
    worker = start_worker(platform, batch_size=20)
    platform.send(posts := make_posts(12_000))
    eventually(lambda: worker.metric("upstander_posts_total"))
    return worker, posts


def test_broker_restarts(secured, secured_kafka):
    leaver = start_worker(secured, batch_size=20, wait=False)
    worker, posts = under_load(secured)
    eventually(leaver.ready)
    secured_kafka.runner.kill()
    try:
        eventually(lambda: not worker.ready())
        assert worker.get("/healthz")
        assert leaver.stop() == 0
    finally:
        secured_kafka.start()
    secured.send(later := make_posts(300, "later"))
    assert_nothing_lost(secured, posts + later)
    assert worker.stop() == 0


def test_broker_pauses(secured, secured_kafka):
    worker, posts = under_load(secured)
    secured_kafka.runner.pause()
    try:
        eventually(lambda: worker.metric("upstander_delivery_retries_total") and not worker.ready())
    finally:
        secured_kafka.runner.resume()
    assert_nothing_lost(secured, posts)
    assert worker.stop() == 0


def test_broker_rejects_a_produce_and_it_is_retried(secured):
    worker = start_worker(secured)
    posts = make_posts(1_800)[::3]  # all are flagged; a batch with no flag may be committed
    with secured.read_only(secured.settings.topic("flags")):
        secured.send(posts)
        eventually(lambda: worker.metric("upstander_delivery_retries_total") >= 3)
        assert secured.backlog() == len(posts)
    assert_nothing_lost(secured, posts)
    assert secured.read("dead-letters") == []


def test_deleted_topics_are_waited_for_and_not_made_again(secured):
    worker, admin = start_worker(secured), secured.admin()
    topic, flags = secured.posts_topic, secured.settings.topic("flags")
    secured.send(posts := make_posts(90))
    secured.drain()
    for done in admin.delete_topics([topic, flags]).values():
        done.result()
    eventually(lambda: worker.metric("upstander_topic_missing", {"topic": topic}))
    assert not worker.ready()
    assert f"no longer has {topic}" in worker.log()

    assert create_topics(secured.settings, [topic], partitions=4) == [topic]
    secured.send(later := make_posts(30, "later"))
    eventually(lambda: worker.metric("upstander_delivery_retries_total"))
    assert create_topics(secured.settings, [flags]) == [flags]
    secured.drain()
    assert {flag["post_id"] for flag in secured.read("flags")} == flagged_offline(later).keys()
    assert len({audit["post_id"] for audit in secured.read("audits")}) == len(posts + later)
    eventually(worker.ready)
    assert worker.metric("upstander_topic_missing") == 0


def killed_while_rejected(platform, **options):
    platform.send(posts := make_posts(600))
    with platform.read_only(platform.settings.topic("flags")):
        worker = start_worker(platform, session_timeout_seconds=3, **options)
        # The pauses between so many tries add up to several chances to commit.
        eventually(lambda: worker.metric("upstander_delivery_retries_total") >= 7)
        worker.kill()
    start_worker(platform)
    platform.drain()
    return outcome(platform, posts)


def test_killed_while_the_broker_rejects_a_produce(secured):
    result = killed_while_rejected(secured)
    assert (result.lost, result.wrong) == (set(), set())


def test_the_suite_catches_a_worker_that_acknowledges_before_delivery(secured):
    assert killed_while_rejected(secured, program=ACKS_EARLY).lost


def test_output_larger_than_the_topic_allows(platform):
    limited = [platform.settings.topic(name) for name in ("flags", "audits", "dead-letters")]
    for topic in limited:
        platform.configure(topic, max_message_bytes=5_000)
    posts, long = make_posts(300), {"id": "long", "text": f"{CRUEL[0]}. " * 2_000}
    platform.send([*posts[:150], long, *posts[150:]])
    start_worker(platform)
    assert_nothing_lost(platform, posts)

    (letter,) = platform.read("dead-letters")
    origin = (letter["topic"], letter["partition"], letter["offset"])
    assert (letter["reason"], origin) == ("undeliverable", (platform.posts_topic, 0, 50))
    assert letter["cut"]
    assert letter["size"] == len(as_bytes(long))
    assert len(payload := b64decode(letter["payload"])) > 1_000
    assert as_bytes(long).startswith(payload)

    for topic in limited:
        platform.configure(topic, max_message_bytes=1_000_000)
    redrive = platform.run("dead-letters", "--redrive", "--model", "starter-fast", audit_rate=1)
    assert redrive.stdout == "1 moderated; 0 still waiting.\n"
    assert_nothing_lost(platform, [*posts, long])
