"""One batch through the worker's steps, with no broker."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from harness.delivery import CRUEL, SWEDISH
from harness.platform import as_bytes
from tests.scoring.models import small_bundle
from upstander.schemas.settings import Settings
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.classifier import Classifier
from upstander.scoring.registry.hot_swap import ModelSource
from upstander.streamer.batches import Batch, Partition, PartitionSlice
from upstander.streamer.worker import pacing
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
            topic="posts", partition=partition, offset=n, timestamp=0, value=as_bytes(one)
        )
        for n, one in enumerate(messages)
    ]


def run(model, records, seconds=1, **settings):
    source, sent = ModelSource(model), {"flags": [], "audits": [], "dead-letters": []}
    metrics = WorkerMetrics(source)

    async def deliver(outputs):
        for output in outputs:
            sent[output.topic.removeprefix("upstander.")].append(json.loads(output.value))
        return []

    step = moderate(records, source.current(), Settings(**settings), deliver, metrics, seconds)
    return SimpleNamespace(
        done=asyncio.run(step), sent=sent, metric=metrics.registry.get_sample_value
    )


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
    monkeypatch.setattr(pacing, "_PART_BYTES", 100)
    cascade = Classifier(load_starter())
    left, runs = records_of([b"{", {"text": CRUEL[0]}, None] * 6), []
    while left:
        runs.append(run(cascade, left, seconds=0))
        left = runs[-1].done.unscored
    assert len(runs) == 3
    assert [one["offset"] for ran in runs for one in ran.sent["dead-letters"]] == [*range(0, 18, 3)]
    assert sum(len(ran.sent["flags"]) for ran in runs) == 6
    assert sum(ran.metric("upstander_tombstones_total") for ran in runs) == 6


def test_every_partition_gets_its_turn_and_goes_on_from_its_first_unscored_message():
    slices = [
        PartitionSlice(Partition("posts", n), 0, count + 1, records_of([b""] * count, n))
        for n, count in enumerate([5, 1, 0, 3])
    ]
    unscored = pacing.interleaved(Batch(slices))[4:]
    assert list(pacing.offsets_before(unscored, Batch(slices)).values()) == [2, 2, 1, 1]
