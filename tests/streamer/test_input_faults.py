"""Whatever a cluster that we did not set up may hold."""

import json
import time
from base64 import b64decode
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition as Position
from confluent_kafka.admin import NewPartitions
from kafka import OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import Fetcher

from harness.delivery import CRUEL, assert_nothing_lost, make_posts, start_worker
from harness.platform import as_bytes, eventually
from upstander.schemas.post import MAX_POST_BYTES
from upstander.streamer import cluster
from upstander.streamer.transport.consumer import BATCH_BYTES

RAISES_ON_A_WORD = [str(Path(__file__).parent / "altered" / "raises_on_a_word.py")]


def transactional(platform):
    producer = platform.producer(**{"transactional.id": platform.settings.prefix})
    producer.init_transactions(120)
    return producer


def test_aborted_transactions_are_never_flagged_and_an_open_one_shows_as_lag(platform):
    worker, producer, committed = start_worker(platform), transactional(platform), []
    for turn in range(6):
        posts = make_posts(100, f"turn{turn}-")
        producer.begin_transaction()
        for number, post in enumerate(posts):
            producer.produce(platform.posts_topic, as_bytes(post), partition=number % 3)
        producer.flush()
        if turn == 0:
            platform.send(committed := make_posts(200, "behind"))
            eventually(lambda: worker.metric("upstander_consumer_lag") == 300)
            eventually(lambda: worker.metric("upstander_consumer_stalled_seconds"))
            assert "300 can't be read until" in platform.doctor()["lag"].detail
        if turn % 2:
            producer.abort_transaction()
        else:
            producer.commit_transaction()
            committed += posts
    assert_nothing_lost(platform, committed)
    eventually(lambda: worker.metric("upstander_consumer_stalled_seconds") == 0)


def has_empty_control_batch(platform):
    """By whether kafka-python, as it comes, fails on the topic."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fetcher, "PartitionRecords", Fetcher.PartitionRecords.__base__)
        try:
            list(cluster.read_topics(platform.settings, [platform.posts_topic]))
        except RuntimeError:
            return True
    return False


def test_topic_that_is_compacted_and_transactional(platform):
    topic, posts = platform.posts_topic, make_posts(300)
    eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0.0, "delete_retention_ms": 100}
    platform.configure(topic, cleanup_policy="compact", **eager)
    first = transactional(platform)
    first.begin_transaction()
    first.produce(topic, as_bytes(posts[2]), "replaced", partition=0)
    first.flush()
    transactional(platform)  # this ends the first's transaction, with a marker that Kafka must keep
    producer = platform.producer()
    for number, post in enumerate(posts):
        key = post["id"] if number % 7 < 2 else "replaced"
        producer.produce(topic, as_bytes(post), key, partition=0)
    fillers = iter(make_posts(2_000, "filler"))

    def compacted():
        filler = next(fillers)  # only a new message closes the segment
        producer.produce(topic, as_bytes(filler), filler["id"], partition=0)
        producer.flush()
        time.sleep(1)
        return has_empty_control_batch(platform)

    eventually(compacted)
    left = [json.loads(record.value) for record in cluster.read_topics(platform.settings, [topic])]
    assert posts[0] in left
    assert posts[3] not in left
    assert platform.doctor()["feed"].status == "ok"
    start_worker(platform, batch_size=50)
    assert_nothing_lost(platform, left)


def delete_before(offset, platform, partitions):
    admin, ends = platform.admin(), [Position(platform.posts_topic, n, offset) for n in partitions]
    for done in admin.delete_records(ends).values():
        done.result()


def commit(offset, platform, role):
    with cluster.reader(platform.settings, f"{platform.settings.prefix}.{role}") as consumer:
        consumer.commit({TopicPartition(platform.posts_topic, 0): OffsetAndMetadata(offset)})


def test_posts_that_kafka_deleted_unread_are_counted(platform):
    topic = platform.posts_topic
    platform.send(posts := make_posts(90))
    commit(3, platform, "worker")
    delete_before(10, platform, [0, 1])  # the group never read 1, so that was before its time
    lag = platform.doctor()["lag"]
    assert (lag.status, lag.detail[:24]) == ("fail", "Kafka deleted 7 messages")

    worker = start_worker(platform)
    assert_nothing_lost(platform, posts[2:30:3] + posts[30:])
    assert worker.metric("upstander_lost_messages_total", {"topic": topic}) == 7
    assert f"deleted 7 messages of {topic} partition 0, from offset 3" in worker.log()
    assert platform.doctor()["lag"].status == "ok"


def test_tombstones_are_counted_and_skipped(platform):
    posts = make_posts(90)
    platform.send([None, *posts, None, None, None])
    worker = start_worker(platform)
    assert_nothing_lost(platform, posts)
    assert worker.metric("upstander_tombstones_total") == 4
    assert platform.read("dead-letters") == []


def test_compressed_batches_of_any_codec_are_bounded_by_their_real_size(platform):
    posts = []
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        posts += (compressed := make_posts(600, codec))
        platform.send(compressed, **{"compression.type": codec, "linger.ms": 200})
    assert len(list(cluster.read_topics(platform.settings, [platform.posts_topic]))) == len(posts)
    padded = [post | {"padding": " " * 900_000} for post in make_posts(60, "padded")]
    platform.send(padded, **{"compression.type": "zstd"})
    worker = start_worker(platform, batch_wait_ms=500)
    assert_nothing_lost(platform, posts + padded)
    most_in_a_batch = BATCH_BYTES // 900_000 + 1
    assert worker.metric("upstander_batch_seconds_count") >= len(padded) / most_in_a_batch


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
