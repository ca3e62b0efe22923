"""The broker goes away, or says no."""

from base64 import b64decode
from pathlib import Path

from tests.promise import CRUEL, assert_nothing_lost, make_posts, outcome, start_worker
from tests.streams import as_bytes, eventually

ACKS_EARLY = [str(Path(__file__).parent / "altered" / "acks_early.py")]


def under_load(platform):
    worker = start_worker(platform, batch_size=20)
    platform.send(posts := make_posts(12_000))
    eventually(lambda: worker.metric("upstander_posts_total"))
    return worker, posts


def test_broker_restarts(guarded, guarded_kafka):
    leaver = start_worker(guarded, batch_size=20, wait=False)
    worker, posts = under_load(guarded)
    eventually(leaver.ready)
    guarded_kafka.runner.kill()
    try:
        eventually(lambda: not worker.ready())
        assert worker.get("/healthz")
        assert leaver.stop() == 0
    finally:
        guarded_kafka.start()
    guarded.send(later := make_posts(300, "later"))
    assert_nothing_lost(guarded, posts + later)
    assert worker.stop() == 0


def test_broker_pauses(guarded, guarded_kafka):
    worker, posts = under_load(guarded)
    guarded_kafka.runner.pause()
    try:
        eventually(lambda: worker.metric("upstander_delivery_retries_total") and not worker.ready())
    finally:
        guarded_kafka.runner.resume()
    assert_nothing_lost(guarded, posts)
    assert worker.stop() == 0


def test_broker_rejects_a_produce_and_it_is_retried(guarded):
    worker = start_worker(guarded)
    with guarded.read_only(guarded.settings.topic("flags")):
        guarded.send(posts := make_posts(600))
        eventually(lambda: worker.metric("upstander_delivery_retries_total") >= 3)
        assert guarded.backlog() == len(posts)
    assert_nothing_lost(guarded, posts)
    assert guarded.read("dead-letters") == []


def killed_while_rejected(platform, **options):
    platform.send(posts := make_posts(600))
    with platform.read_only(platform.settings.topic("flags")):
        worker = start_worker(platform, session_timeout_seconds=3, **options)
        # The pauses between so many tries add up to several chances to commit.
        eventually(lambda: worker.metric("upstander_delivery_retries_total") >= 7)
        worker.process.kill()
        worker.process.wait()
    start_worker(platform)
    platform.drain()
    return outcome(platform, posts)


def test_killed_while_the_broker_rejects_a_produce(guarded):
    result = killed_while_rejected(guarded)
    assert (result.lost, result.wrong) == (set(), set())


def test_the_suite_catches_a_worker_that_acknowledges_before_delivery(guarded):
    assert killed_while_rejected(guarded, program=ACKS_EARLY).lost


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
    redrive = platform.run("dead-letters", "--redrive", "--model", "starter", audit_rate=1)
    assert redrive.stdout == "1 moderated; 0 still waiting.\n"
    assert_nothing_lost(platform, [*posts, long])
