import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upstander.schemas.feed import Feed
from upstander.schemas.post import Post
from upstander.streamer.decoding import NotAPost, decoder

MAY_DAY = datetime(2026, 5, 1, 10, tzinfo=UTC)
FEEDS = [Feed(), Feed(format="text"), Feed(text="text,author.0", id="features.id", author="")]

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)
near_posts = st.fixed_dictionaries(
    {"text": st.text() | json_values},
    optional=dict.fromkeys(Post.model_fields.keys() - {"text"}, json_values),
).map(lambda message: json.dumps(message).encode())


def decode(message, **feed):
    post = decoder(Feed(**feed))(json.dumps(message).encode())
    return post.model_dump(include=set(Post.model_fields), exclude_defaults=True) | {
        "text": post.text
    }


@given(st.binary() | near_posts, st.sampled_from(FEEDS))
def test_any_bytes_give_a_post_or_a_reason(message, feed):
    with suppress(NotAPost):
        post = decoder(feed)(message)
        assert post.text.encode().decode() == post.text


def test_a_platforms_own_shape_is_mapped():
    message = {"record": {"body": "hi"}, "uid": 7, "to": [{"id": 2**63}], "author": {"x": 1}}
    mapped = decode(message, text="record.body", author="uid", target="to.0.id")
    assert mapped == {"text": "hi", "author": "7", "target": str(2**63)}


def test_an_empty_path_reads_nothing():
    assert decode({"text": "hi", "features": ["a"]}, features="") == {"text": "hi"}


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"title": "Hey", "post": {"body": "you"}, "text": 1}, "Hey\nyou"),
        ({"title": "Hey", "post": None}, "Hey"),
        ({"title": "", "post": {"body": "you"}}, "you"),
    ],
)
def test_a_title_is_joined_to_a_body(message, text):
    assert decode(message, text="title, post.body") == {"text": text}


def test_a_message_with_neither_title_nor_body_is_no_post():
    with pytest.raises(NotAPost, match="title or body"):
        decode({"text": "hi"}, text="title,body")


@pytest.mark.parametrize(
    "written",
    [
        "2026-05-01T10:00:00Z",
        "2026-05-01T12:00:00+02:00",
        "2026-05-01 10:00:00",
        *(1777629600 * 1000**power for power in range(4)),
        1777629600.0,
        "1777629600",
    ],
)
def test_times_are_iso_or_epoch(written):
    assert decode({"text": "", "created_at": written})["created_at"] == MAY_DAY


@pytest.mark.parametrize("unset", ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59.999999Z"])
def test_a_placeholder_is_no_time(unset):
    assert decode({"text": "hi", "created_at": unset}) == {"text": "hi"}


def test_a_plain_text_topic_takes_the_message_as_it_is():
    assert decoder(Feed(format="text"))('{"é": 007'.encode()).text == '{"é": 007'
