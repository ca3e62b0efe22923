"""Each preset, and the dead letters that hold no text, on a real broker."""

import json
from datetime import UTC, datetime

from confluent_kafka import TopicPartition

from harness.delivery import CRUEL, KIND, start_worker
from harness.feeds import FEEDS, Written
from harness.platform import Platform, eventually
from upstander.scoring.bundles.bundle import load_starter
from upstander.scoring.classifier import Classifier
from upstander.streamer import cluster
from upstander.streamer.checks import check_feed
from upstander.streamer.redrive import Redriven, redrive, waiting_letters


def test_each_preset_flags_abuse_and_opens_an_incident_with_no_dead_letter(settings, tmp_path):
    topics = {preset: f"{settings.prefix}.{preset}" for preset in FEEDS}
    feeds = {topic: {"preset": preset} for preset, topic in topics.items()}
    settings = Platform(settings, tmp_path).changed(post_topics=[*feeds], feeds=feeds)
    now = datetime.now(UTC)
    with Platform(settings, tmp_path) as platform:
        platform.create_topics(partitions=1)
        for victim, (preset, feed) in enumerate(FEEDS.items(), start=1):
            first, shapes = Written(100, victim, KIND[0], now), [*feed.posts.values()] * 5
            replies = [Written(n, 10 + n, CRUEL[n % 3], now, first) for n in range(5)]
            posts = [shaped(post) for shaped, post in zip(shapes, [first, *replies], strict=False)]
            events = [json.dumps(event).encode() for event in posts + feed.others]
            platform.send(events, topics[preset])
        worker = start_worker(platform)
        platform.start("monitor", wait=False)
        platform.drain()

        assert platform.read("dead-letters") == []
        flags, audits = platform.read("flags"), platform.read("audits")
        victims = {audit["source"]: audit["author"] for audit in audits if not audit["flagged"]}
        for preset, topic in topics.items():
            assert [flag["target"] for flag in flags if flag["source"] == topic] == [
                victims[topic]
            ] * 5
            passed_over = worker.metric("upstander_passed_over_total", {"topic": topic})
            assert passed_over == len(FEEDS[preset].others)
            assert check_feed(topic, cluster.read_topics(settings, [topic]), settings)[0] == "ok"

        def piled_on():
            return {
                incident["target"]
                for incident in platform.read("incidents")
                if incident["kind"] == "pile_on"
            }

        eventually(lambda: piled_on() == set(victims.values()))


def test_without_text_a_dead_letter_keeps_its_origin_and_a_redrive_fetches_it(platform, tmp_path):
    platform.send([{"body": f"{CRUEL[0]} {n}"} for n in range(9)] + [b"never a post"])
    worker = start_worker(platform, include_text=False)
    platform.drain()
    worker.stop()
    private = platform.changed(include_text=False)
    model = Classifier(load_starter("starter-fast"))
    assert redrive(private, model) == Redriven(kept=10)
    assert {letter["payload"] for letter in platform.read("dead-letters")} == {""}

    admin = platform.admin()
    for deletion in admin.delete_records([TopicPartition(platform.posts_topic, 1, 1)]).values():
        deletion.result()
    (policy := tmp_path / "policy.toml").write_text('block = ["shut up"]')
    command = ("dead-letters", "--redrive", "--model", "starter-fast", "--policy", policy)
    said = platform.run(*command, include_text=False, feed={"text": "body"}).stdout
    assert said.startswith(
        "8 moderated; 1 still waiting.\n1 can never be moderated, because retent"
    )
    assert f"{platform.posts_topic}:1:0" in said
    assert ["blocked_term" in flag["classes"] for flag in platform.read("flags")] == [True] * 8
    assert [(letter.reason, letter.payload) for letter in waiting_letters(private)] == [
        ("invalid_json", "")
    ]
