"""Whatever a cluster that we did not set up may hold."""

import json
from base64 import b64decode
from pathlib import Path

from confluent_kafka.admin import NewPartitions

from harness.delivery import CRUEL, assert_nothing_lost, make_posts, start_worker
from harness.platform import as_bytes, eventually
from upstander.schemas.post import MAX_POST_BYTES
from upstander.streamer import cluster

RAISES_ON_A_WORD = [str(Path(__file__).parent / "altered" / "raises_on_a_word.py")]


def test_aborted_transactions_are_never_flagged(platform):
    start_worker(platform)
    producer = platform.producer(**{"transactional.id": platform.settings.prefix})
    producer.init_transactions(120)
    committed = []
    for turn in range(6):
        posts = make_posts(100, f"turn{turn}-")
        producer.begin_transaction()
        for number, post in enumerate(posts):
            producer.produce(platform.posts_topic, as_bytes(post), partition=number % 3)
        producer.flush()
        if turn % 2:
            producer.abort_transaction()
        else:
            producer.commit_transaction()
            committed += posts
    assert_nothing_lost(platform, committed)


def test_compacted_topic(platform):
    topic = platform.posts_topic
    platform.configure(
        topic, cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0.0
    )
    producer, posts = platform.producer(), make_posts(900)
    for number, post in enumerate(posts):
        key = post["id"] if number % 7 < 2 else "replaced"
        producer.produce(topic, as_bytes(post), key, partition=0)
    producer.flush()
    fillers = iter(make_posts(2_000, "filler"))

    def compacted():
        filler = next(fillers)  # only a new message closes the segment
        producer.produce(topic, as_bytes(filler), filler["id"], partition=0)
        producer.flush()
        left = [json.loads(one.value) for one in cluster.read_topics(platform.settings, [topic])]
        return posts[2] not in left and left

    left = eventually(compacted)
    start_worker(platform, batch_size=50)
    assert_nothing_lost(platform, left)


def test_tombstones_are_counted_and_skipped(platform):
    posts = make_posts(90)
    platform.send([None, *posts, None, None, None])
    worker = start_worker(platform)
    assert_nothing_lost(platform, posts)
    assert worker.metric("upstander_tombstones_total") == 4
    assert platform.read("dead-letters") == []


def test_gzip_snappy_lz4_and_zstd_batches(platform):
    posts = []
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        posts += (some := make_posts(600, codec))
        platform.send(some, **{"compression.type": codec, "linger.ms": 200})
    start_worker(platform, batch_size=70)
    assert_nothing_lost(platform, posts)
    assert len(list(cluster.read_topics(platform.settings, [platform.posts_topic]))) == len(posts)


def test_partitions_added_while_running(platform):
    start_worker(platform)
    platform.send(posts := make_posts(300))
    admin, topic = platform.admin(), platform.posts_topic
    admin.create_partitions([NewPartitions(topic, 7)])[topic].result()
    eventually(lambda: len(admin.list_topics(topic).topics[topic].partitions) == 7)
    platform.send(later := make_posts(700, "later"))
    assert_nothing_lost(platform, posts + later)


def test_post_that_makes_scoring_raise(platform):
    posts, poison = make_posts(900), {"id": "poison", "text": f"hemlock, {CRUEL[0]}"}
    platform.send([*posts[:400], poison, *posts[400:]])
    worker = start_worker(platform, program=RAISES_ON_A_WORD)
    assert_nothing_lost(platform, posts)
    (letter,) = platform.read("dead-letters")
    assert letter["reason"] == "scoring_failed"
    assert b64decode(letter["payload"]) == as_bytes(poison)
    assert worker.stop() == 0
    assert "hemlock" not in worker.log()

    platform.run("dead-letters", "--redrive", "--model", "starter-fast", audit_rate=1)
    assert_nothing_lost(platform, [*posts, poison])


def test_messages_that_are_not_posts(platform):
    broken = {
        b"\0\0\0\0\7secret": "invalid_encoding",
        b'{"text": "secret", "x": ' + b"[" * 50_000: "invalid_json",
        b"secret": "invalid_json",
        b"": "invalid_json",
        b'["secret"]': "invalid_post",
        b'{"text": null}': "invalid_post",
        b'{"text": {"secret": "secret"}}': "invalid_post",
        b'{"body": "secret"}': "invalid_post",
        as_bytes({"text": "secret".ljust(MAX_POST_BYTES)}): "too_large",
    }
    posts = make_posts(len(broken))
    platform.send(message for pair in zip(broken, posts, strict=True) for message in pair)
    worker = start_worker(platform)
    assert_nothing_lost(platform, posts)

    letters = platform.read("dead-letters")
    assert {b64decode(letter["payload"]): letter["reason"] for letter in letters} == broken
    assert worker.metric("upstander_dead_letters_total", {"reason": "invalid_post"}) == 4
    assert worker.metric("upstander_dead_letters_total") == len(letters) == len(broken)
    listing = platform.run("dead-letters")
    assert len(listing.stdout.splitlines()) == len(broken)
    assert "secret" not in worker.log() + worker.get("/metrics") + listing.stdout


def test_abuse_at_the_end_of_the_largest_post_is_flagged(platform):
    filler = "The garden is lovely. " * ((MAX_POST_BYTES - 100) // 22)
    platform.send(posts := [{"id": "huge", "text": f"{filler}You are a worthless idiot."}])
    start_worker(platform)
    assert_nothing_lost(platform, posts)
