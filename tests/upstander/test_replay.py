"""`replay` and `demo`."""

import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from harness.delivery import DESPAIRING, flagged_offline, make_posts
from harness.platform import eventually
from upstander.registry.redis_client import open_redis
from upstander.schemas.errors import UpstanderError
from upstander.schemas.feed import Feed
from upstander.schemas.post import Post, post_document
from upstander.scoring.feeds.mapping import message_reader
from upstander.streamer import cluster
from upstander.streamer.replay.sending import Pace, encode

NOON = datetime(2026, 5, 1, 12, tzinfo=UTC)


@pytest.fixture
def history(tmp_path):
    """Every third post is cruel. The labels disagree on every tenth."""
    posts = make_posts(300)
    rows = (post | {"label": (n % 3 == 0) != (n % 10 == 0)} for n, post in enumerate(posts))
    (file := tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert len(flagged_offline(posts)) == 100
    return file


def leftovers(settings):
    with cluster.admin(settings) as admin:
        names = [*admin.list_topics(), *(group["group_id"] for group in admin.list_groups())]
    keys = open_redis(settings).keys(f"{settings.prefix}*")
    return keys + [name for name in names if name.startswith(f"{settings.prefix}-")]


def test_a_replay_gives_estimates_beside_the_truth_and_leaves_nothing(platform, history):
    done = platform.run("replay", history, "--model", "starter-fast", audit_rate=1)
    assert "300 posts, 100 flags, 0 dead letters." in done.stdout
    rows = [line.split() for line in done.stdout.splitlines()]
    recall, precision = (
        next(row for row in rows if row[:1] == [name]) for name in ("recall", "precision")
    )
    assert (recall[1], recall[-1]) == ("81.8%", "81.8%")  # 90 of 110
    assert (precision[1], precision[-1]) == ("90.0%", "90.0%")
    assert platform.read("flags") == []
    assert platform.backlog() == 0
    eventually(lambda: not leftovers(platform.settings))


def test_a_replay_counts_a_blocked_term_as_abuse_and_a_call_for_help_as_neither(platform, tmp_path):
    rows = [
        post | {"label": "none" if n % 3 else "insult"} for n, post in enumerate(make_posts(60))
    ]
    rows += [{"id": f"h{n}", "text": DESPAIRING, "label": "self_harm"} for n in range(20)]
    rows += [
        {"id": name, "text": "zorblax", "community": name, "label": label}
        for name, label in {"kids": "insult", "a": "none", "b": "none", "c": "none"}.items()
    ]
    (policy := tmp_path / "policy.toml").write_text('communities.kids.block = ["zorblax"]')
    (file := tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = "--model", "starter-fast", "--policy", policy
    shown = platform.run("replay", file, *options, audit_rate=1).stdout
    assert "84 posts, 41 flags" in shown
    assert "In 20 of the flags, the writer may need help." in shown
    for figure, share in {"false-alarm rate": "0.0%", "prevalence": "25.0%"}.items():
        estimate, *_, truth = re.search(f"{figure}(.*)", shown)[1].split()
        assert estimate == truth == share


def test_an_interrupted_replay_leaves_nothing(platform, history):
    replay = platform.start("replay", history, "--model", "starter-fast", "--rate", 1, wait=False)
    eventually(lambda: f"{platform.settings.prefix}-" in str(leftovers(platform.settings)))
    eventually(lambda: any(str(name).endswith(".worker") for name in leftovers(platform.settings)))
    replay.terminate()
    assert replay.wait() != 0
    eventually(lambda: not leftovers(platform.settings))


def test_a_live_replay_feeds_the_real_topic_in_its_own_shape(platform, history):
    platform.run("replay", history, "--live", feed={"text": "record.body"})
    sent = [
        json.loads(record.value)
        for record in cluster.read_topics(platform.settings, [platform.posts_topic])
    ]
    expected = [{"id": post["id"], "record": {"body": post["text"]}} for post in make_posts(300)]
    assert sorted(sent, key=lambda post: int(post["id"][1:])) == expected
    assert platform.read("verdicts") == []


def test_any_mapping_reads_back_what_was_written():
    feed = Feed(
        text="title,record.body", id="record.id", author="people.0.id", target="people.1.id"
    )
    post = Post(text="hi", id="1", author="a", target="b", created_at=NOON, features={"n": 2})
    decoded = message_reader(feed)(encode(post, feed))
    assert post_document(decoded) == post_document(post)


def test_no_message_is_made_up_for_a_feed_that_would_pass_it_over():
    with pytest.raises(UpstanderError, match="without --live"):
        encode(Post(text="hi"), Feed(preset="jetstream"))


def test_the_three_paces():
    posts = [Post(text="", created_at=NOON + timedelta(minutes=n)) for n in (0, 1, 5)]
    dues = [
        [due for due, _ in pace.schedule(posts)] for pace in (Pace(), Pace(rate=2), Pace(speed=60))
    ]
    assert dues == [[0, 0, 0], [0, 0.5, 1], [0, 1, 5]]


def test_the_demo_needs_nothing_but_python(tmp_path):
    no_programs = os.environ | {"PATH": str(tmp_path)}
    command = [sys.executable, "-m", "upstander", "demo"]
    done = subprocess.run(command, env=no_programs, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "embedded broker" in done.stderr
    flags = sum(line.startswith(("flag ", "help ")) for line in done.stdout.splitlines())
    assert f"254 posts, {flags} flags, 0 dead letters." in done.stdout
    for shown in (
        "pile-on",
        "repeated harassment",
        "anonymous burst",
        "flooding",
        "false-alarm rate",
    ):
        assert shown in done.stdout
    assert "not enough verdicts" not in done.stdout
    assert "demo --console" in done.stderr
    assert list(tmp_path.iterdir()) == []
