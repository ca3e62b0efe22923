"""One batch through the worker's steps, with no broker."""

import asyncio
import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from msgspec.json import encode
from pydantic_core import from_json

from harness.delivery import CRUEL, SWEDISH
from harness.feeds import FEEDS, Written
from harness.platform import as_bytes
from tests.odd_messages import odd_messages
from tests.scoring.models import small_bundle
from upstander.registry.hot_swap import ModelSource
from upstander.schemas.decision import read_audit, read_flag
from upstander.schemas.records import Partition
from upstander.schemas.settings import Settings
from upstander.scoring.bundles.bundle import load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.policy.parser import parse_policy
from upstander.streamer.batches import Batch
from upstander.streamer.checks import check_feed
from upstander.streamer.transport.consumer import AssignmentOffsets, PendingBatch
from upstander.streamer.worker import moderation
from upstander.streamer.worker.metrics import WorkerMetrics
from upstander.streamer.worker.moderation import moderate


@pytest.fixture(scope="module", params=["starter-fast", "terms alone"])
def model(request):
    return Classifier(
        small_bundle() if request.param == "terms alone" else load_starter(request.param)
    )


def records_of(messages, partition=0):
    return [
        SimpleNamespace(
            topic="posts", partition=partition, offset=n, timestamp=0, value=as_bytes(message)
        )
        for n, message in enumerate(messages)
    ]


def run(model, records, seconds=1, *, shadow=None, most_bytes=math.inf, **settings):
    source, sent = ModelSource(model), {"flags": [], "audits": [], "dead-letters": []}
    metrics, models = WorkerMetrics(source), replace(source.current(), shadow=shadow)

    async def deliver(outputs):
        for output in outputs:
            if len(output.value) <= most_bytes:
                message = from_json(output.value, allow_inf_nan=False)
                sent[output.topic.removeprefix("upstander.")].append(message)
        return [output for output in outputs if len(output.value) > most_bytes]

    step = moderate(records, models, Settings(**settings), deliver, metrics, seconds)
    return SimpleNamespace(
        done=asyncio.run(step), sent=sent, metric=metrics.registry.get_sample_value
    )


@pytest.fixture(scope="module")
def eager():
    """A small model that flags every post."""
    small = Classifier(small_bundle())
    return small.with_thresholds({small.classes[0]: 0})


@hypothesis_settings(max_examples=25)
@given(messages=st.lists(odd_messages, min_size=8, max_size=8))
def test_any_object_with_a_text_gives_a_valid_flag_and_audit(eager, messages):
    sent = run(eager, records_of(messages), audit_rate=1).sent
    assert len([read_flag(encode(flag)) for flag in sent["flags"]]) == len(messages)
    assert len([read_audit(encode(audit)) for audit in sent["audits"]]) == len(messages)


def test_dropped_parts_are_counted(eager):
    ran = run(eager, records_of([{"text": "hi", "author": {}, "created_at": "soon"}] * 2))
    counts = [
        ran.metric("upstander_dropped_parts_total", {"part": part}) for part in ("author", "id")
    ]
    assert counts == [2, 0]


def test_optional_parts_that_make_a_flag_too_large_are_left_out(eager):
    bulky = {"text": "you idiot", "features": {"page": "x" * 9_000}, "target": ["a", "b" * 999]}
    sent = run(eager, records_of([bulky]), most_bytes=1_000, audit_rate=1).sent
    assert [(message["text"], message["target"]) for message in sent["flags"] + sent["audits"]] == [
        ("you idiot", "a")
    ] * 2
    assert sent["dead-letters"] == []


def test_a_posts_community_picks_the_rules_for_the_live_and_the_shadow_model(eager):
    policy = parse_policy('[communities.kids]\nblock = ["zorblax"]', None, "policy")
    strict = eager.with_thresholds({}).with_policy(policy)
    posts = [{"text": "zorblax", "community": name} for name in ("adults", "kids")]
    ran = run(strict, records_of(posts), shadow=strict)
    (flag,) = ran.sent["flags"]
    assert (flag["community"], flag["shadow"]["classes"]) == ("kids", ["blocked_term"])
    assert ran.metric("upstander_flags_total", {"class": "blocked_term"}) == 1
    assert ran.metric("upstander_policy_info", {"policy": policy.version}) == 1


@pytest.mark.parametrize(("posts", "status"), [(0, "fail"), (1, "ok")])
def test_a_feed_that_passes_over_everything_is_not_silent(eager, caplog, posts, status):
    jetstream, feed = FEEDS["jetstream"], {"preset": "jetstream"}
    post = jetstream.posts["version 1"](Written(1, 1, "hi"))
    records = records_of(jetstream.others[:1] * 100 + [post] * posts)
    ran = run(eager, records, feed=feed)
    assert ran.metric("upstander_passed_over_total", {"topic": "posts"}) == 100
    assert ran.metric("upstander_topic_posts_total", {"topic": "posts"}) == posts
    assert ran.sent["dead-letters"] == []
    assert ("nothing is being judged" in caplog.text) == (not posts)
    assert check_feed("posts", records, Settings(feed=feed))[0] == status


def test_unreadable_posts_are_audited_far_more_often_unless_they_are_empty(model):
    texts = ["วันนี้อากาศดีมาก", "", " \n"]
    ran = run(model, records_of({"text": text} for text in texts * 1_000), audit_rate=0.005)
    foreign, *others = ([a for a in ran.sent["audits"] if a["text"] == text] for text in texts)
    assert 150 < len(foreign) < 250
    assert {(audit["language"], audit["unreadable"]) for audit in foreign} == {("th", True)}
    assert all(len(audits) < 25 for audits in others)
    by_language = "upstander_unreadable_posts_by_language_total"
    assert [ran.metric(by_language, {"language": code}) for code in ("th", "zxx")] == [1000, 2000]


@pytest.mark.parametrize(("multiple", "rate", "most"), [(50, 0, 0), (0, 0.005, 25)])
def test_the_audits_of_unreadable_posts_can_be_turned_down(model, multiple, rate, most):
    records = records_of([{"text": SWEDISH}] * 1_000)
    ran = run(model, records, audit_rate=rate, unreadable_audit_multiple=multiple)
    assert len(ran.sent["audits"]) <= most


def test_a_flag_has_its_language_from_any_model(model):
    eager = model.with_thresholds({model.classes[0]: 0})
    ran = run(eager, records_of([{"text": CRUEL[0]}, {"text": SWEDISH}]), audit_rate=0)
    assert [flag["language"] for flag in ran.sent["flags"]] == ["en", "sv"]


def test_a_batch_that_runs_out_of_time_handles_each_message_once(monkeypatch):
    monkeypatch.setattr(moderation, "_PART_BYTES", 100)
    cascade = Classifier(load_starter())
    left, runs = records_of([b"{", {"text": CRUEL[0]}, None] * 6), []
    while left:
        runs.append(run(cascade, left, seconds=0))
        left = runs[-1].done.unscored
    assert len(runs) == 3
    assert [letter["offset"] for ran in runs for letter in ran.sent["dead-letters"]] == [
        *range(0, 18, 3)
    ]
    assert sum(len(ran.sent["flags"]) for ran in runs) == 6
    assert sum(ran.metric("upstander_tombstones_total") for ran in runs) == 6


def test_every_partition_gets_its_turn_and_goes_on_from_its_first_unscored_message():
    fetched = {
        Partition("posts", n): records_of([b""] * count, n) for n, count in enumerate([5, 1, 0, 3])
    }
    ends = {partition: len(records) + 1 for partition, records in fetched.items()}
    pending = PendingBatch(Batch(fetched), ends, AssignmentOffsets(None))
    pending.acknowledge(pending.batch.interleaved()[4:])
    assert list(pending.offsets.handled.values()) == [2, 2, 1, 1]
    assert pending.seek == {Partition("posts", 0): 2, Partition("posts", 3): 1}
