import json
import tomllib
from importlib.resources import files

import pytest

from harness.feeds import FEEDS, Written
from upstander.schemas.feed import Feed
from upstander.schemas.settings import Settings, load_settings
from upstander.scoring.feeds.mapping import NotAPost, message_reader
from upstander.scoring.feeds.parts import dropped_parts

SHAPES = [(preset, shape) for preset in FEEDS for shape in FEEDS[preset].posts]
FIRST = Written(10, 1, "my drawing")
REPLY = Written(11, 2, "so ugly", parent=FIRST, mentions=(3, 1))


def read(preset, event, **keys):
    return message_reader(Feed(preset=preset, **keys))(json.dumps(event).encode())


@pytest.mark.parametrize(("preset", "shape"), SHAPES)
def test_a_reply_names_the_author_and_the_thread_of_its_parent(preset, shape):
    shaped = FEEDS[preset].posts[shape]
    first, reply, third = (
        read(preset, shaped(post)) for post in (FIRST, REPLY, Written(12, 3, "a"))
    )
    assert reply.text in ("so ugly", "<p>so ugly</p>")
    assert len({first.id, reply.id, first.author, reply.author, None}) == 5
    assert (first.target, reply.target) == (None, first.author)
    assert reply.thread == (first.thread if preset == "discord" else first.id) != None  # noqa: E711
    assert reply.other_targets == (() if preset == "debezium" else (third.author,))
    assert reply.community == ("600" if preset == "discord" else None)
    assert reply.created_at == REPLY.at
    assert not dropped_parts([first, reply])


@pytest.mark.parametrize("preset", FEEDS)
def test_other_events_are_passed_over_but_a_foreign_shape_is_not(preset):
    assert [event for event in FEEDS[preset].others if read(preset, event)] == []
    with pytest.raises(NotAPost, match="no text at"):
        read(preset, {"words": "from another platform"})


@pytest.mark.parametrize("with_media", [False, True])
def test_a_quote_on_bluesky_is_addressed_to_its_author(with_media):
    event = FEEDS["jetstream"].posts["version 1"](FIRST)
    quote = {"record": {"uri": "at://did:web:quoted.example/app.bsky.feed.post/3k"}}
    event["commit"]["record"]["embed"] = {"record": quote, "media": {}} if with_media else quote
    assert read("jetstream", event).target == "did:web:quoted.example"


@pytest.mark.parametrize("path", ["caption", "after.caption", "payload.after.caption"])
def test_any_key_of_a_preset_can_be_overridden(path, monkeypatch):
    monkeypatch.setenv("UPSTANDER_FEED__PRESET", "Debezium")
    monkeypatch.setenv("UPSTANDER_FEED__TEXT", path)
    monkeypatch.setenv("UPSTANDER_FEED__THREAD", "not_null(album, source.table)")
    event = FEEDS["debezium"].posts["with schema"](FIRST)
    event["payload"]["after"]["caption"] = "look"
    post = message_reader(load_settings().feed)(json.dumps(event).encode())
    assert (post.text, post.author, post.thread) == ("look", "1", "comments")


@pytest.mark.parametrize("preset", FEEDS)
def test_a_preset_is_an_ordinary_settings_file(preset):
    copied = tomllib.loads((files("upstander.schemas") / f"presets/{preset}.toml").read_text())
    assert Settings(**copied).feed == Feed(preset=preset).model_copy(update={"preset": None})
