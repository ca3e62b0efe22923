import csv
import json

import pytest

from harness.delivery import CRUEL, DESPAIRING, KIND
from harness.messages import call_for_help, decision, monitor_messages, traffic
from upstander.scoring.bundles.bundle import Bundle
from upstander.scoring.registry.redis_client import open_redis
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.monitor.queries import current_estimates
from upstander.trainer.reading import PostFile


def record(platform, flags=(), audits=(), verdicts=()):
    settings = platform.settings
    Ledger(open_redis(settings), settings).record(
        monitor_messages(settings, flags, audits, verdicts)
    )


@pytest.mark.parametrize("name", ["reviewed.jsonl", "reviewed.csv"])
def test_the_trainer_reads_an_export_whose_weights_give_the_live_prevalence(platform, name):
    made, path = traffic(1500), platform.folder / name
    made.send(platform)
    record(platform, made.flags, made.audits, made.verdicts)
    assert platform.run("export", path).returncode == 0

    file = PostFile(path, labelled=True)
    [rows] = file.batches(5000)
    assert (len(rows.posts), file.classes) == (len(made.verdicts), ("insult",))
    assert all(post.text == f"secret words of {post.id}" for post in rows.posts)
    abusive = sum(weight for weight, label in zip(rows.weights, rows.labels, strict=True) if label)
    live = current_estimates(platform.settings, settled=False)["all"].estimates["all"]
    assert abusive / sum(rows.weights) == pytest.approx(live["prevalence"].estimate, rel=1e-3)


def test_missing_rows_are_counted_and_no_cell_is_a_formula(platform):
    kept = [decision("formula", text="=1+1"), decision("silent", text=None)]
    flags = [*kept, decision("expired"), decision("expired-too")]
    platform.send(kept, platform.settings.topic("flags"))
    record(platform, flags, verdicts=[{"id": flag["id"], "classes": []} for flag in flags])
    done = platform.run("export", platform.folder / "out.csv")
    assert "2 reviewed posts that have expired" in done.stderr
    assert "1 reviewed posts whose flags carry no text" in done.stderr
    with (platform.folder / "out.csv").open() as table:
        assert [row["text"] for row in csv.DictReader(table)] == ["'=1+1"]


def test_an_empty_export_leaves_an_earlier_one_alone(platform):
    path = platform.folder / "out.jsonl"
    path.write_text("earlier")
    done = platform.run("export", path)
    assert (done.returncode, path.read_text()) == (1, "earlier")
    assert "no reviewed post" in done.stderr


def test_train_accepts_an_export(platform):
    made, folder = traffic(800), platform.folder
    for message in (*made.flags, *made.audits):
        message["text"] = (
            f"{'you fool' if message['score'] > 0.5 else 'nice day'} {message['post_id']}"
        )
    made.send(platform)
    record(platform, made.flags, made.audits, made.verdicts)
    platform.run("export", folder / "reviewed.jsonl")
    trained = platform.run("train", folder / "reviewed.jsonl", "--out", folder / "next")
    assert trained.returncode == 0, trained.stderr
    assert Bundle.load(folder / "next").card.classes == ("insult",)


def test_a_call_for_help_is_exported_under_its_own_class_and_evaluated_as_no_abuse(platform):
    said = {DESPAIRING: ["self_harm"], CRUEL[0]: ["insult"], KIND[0]: []}
    flags = [call_for_help(f"p{n}", text=text) for n, text in enumerate(said)]
    platform.send(flags, platform.settings.topic("flags"))
    verdicts = [{"id": flag["id"], "classes": said[flag["text"]]} for flag in flags]
    record(platform, flags, verdicts=verdicts)
    platform.run("export", path := platform.folder / "out.jsonl")
    rows = map(json.loads, path.read_text().splitlines())
    assert {row["text"]: row["classes"] for row in rows} == said

    figures = json.loads(platform.run("evaluate", path, "--model", "starter-fast", "--json").stdout)
    right = {"caught": 1, "false_alarms": 0, "missed": 0, "passed": 2}
    assert figures["overall"]["confusion"] == figures["classes"]["self_harm"]["confusion"] == right
