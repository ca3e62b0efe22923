"""Any JSON object with a text is judged, and gives the same result from a file as from Kafka."""

from datetime import datetime
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from pydantic_core import to_jsonable_python

from harness.delivery import start_worker
from tests.odd_messages import odd_messages
from upstander import Moderator
from upstander.schemas.post import PARTS
from upstander.schemas.settings import Settings
from upstander.scoring.features.blocks import as_category
from upstander.scoring.feeds.parts import read_post, read_posts
from upstander.streamer.decoding import decode
from upstander.trainer.reader.post_file import PostFile

SHARED = ("text", "author", "target", "other_targets", "thread", "community")


def from_a_file(messages, folder, features=()):
    (path := folder / "posts.jsonl").write_bytes(b"\n".join(messages))
    file = PostFile(path, context=True, features=features)
    return [post for batch in file.batches() for post in batch.posts]


def seen_by_a_model(post):
    return as_category((post.features or {}).get("age"))


@given(messages=st.lists(odd_messages, min_size=1, max_size=3))
def test_a_file_and_a_feed_give_the_same_posts(tmp_path_factory, messages):
    streamed = decode(
        [SimpleNamespace(topic="a", value=message) for message in messages], Settings()
    ).posts
    features = ["age"] * any(map(seen_by_a_model, streamed))
    filed = from_a_file(messages, tmp_path_factory.getbasetemp(), features)
    assert len(streamed) == len(messages)
    for ours, theirs in zip(streamed, filed, strict=True):
        parts = {*SHARED, "created_at", *["id"] * bool(ours.id)}  # each has its own default id
        assert [getattr(ours, part) for part in parts] == [getattr(theirs, part) for part in parts]
        assert seen_by_a_model(ours) == seen_by_a_model(theirs)


_TEXTS = st.sampled_from(["hi", "", "café 😀", "half \ud83d", "\ude00", "lost \ufffd"])
_VALUES = _TEXTS | st.sampled_from([None, 0, 7, 7.0, True, "x" * 1001, ["a"], {"a": 1}])


@given(st.lists(st.tuples(_TEXTS, _VALUES), max_size=3), st.sampled_from(PARTS[1:]))
def test_columns_give_the_posts_that_their_rows_do(rows, part):
    posts = read_posts([text for text, _ in rows], {part: [value for _, value in rows]})
    assert posts == [read_post({"text": text, part: value}) for text, value in rows]


def test_a_worker_and_a_file_give_the_same_decisions(platform, tmp_path):
    messages = []

    @given(odd_messages)
    def collect(message):
        messages.append(message[:-1] + b', "id": %d}' % len(messages))

    collect()
    platform.send(messages)
    start_worker(platform)
    posts = from_a_file(messages, tmp_path)
    decisions = Moderator.load("starter-fast").judge([post.text for post in posts])
    platform.drain()

    audits, flags = (
        {decision["post_id"]: decision for decision in platform.read(t)}
        for t in ("audits", "flags")
    )
    assert len(audits) == len(messages) > len(flags) > 0
    for post, decision in zip(posts, decisions, strict=True):
        expected = to_jsonable_python({part: getattr(post, part) for part in SHARED})
        expected |= {"scores": decision.scores, "classes": decision.classes}
        assert {name: audits[post.id][name] for name in expected} == expected
        if decision.flagged and post.created_at:
            assert datetime.fromisoformat(flags[post.id]["created_at"]) == post.created_at
