import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.odd_messages import odd_messages
from upstander.schemas.feed import Feed
from upstander.schemas.post import MAX_TARGETS, PARTS
from upstander.scoring.feeds.documents import load_json
from upstander.scoring.feeds.mapping import NotAPost, document_reader, fast_parser, message_reader
from upstander.scoring.feeds.parts import dropped_parts

MAY_DAY = datetime(2026, 5, 1, 10, tzinfo=UTC)
PLAIN = [
    Feed(),
    Feed(id="author", author="", thread="unused", other_targets="", features=""),
    Feed(thread="id", created_at="unused.id", text="text,community"),
    Feed(community="back\\slash"),
    Feed(text="text,author.0", id="features.id", author="", target="thread.1", features=""),
]
FEEDS = [*PLAIN, Feed(format="text"), Feed(preset="debezium"), Feed(when="id > `1`", id="abs(id)")]


def read(message, **feed):
    written = message if isinstance(message, bytes) else json.dumps(message).encode()
    return message_reader(Feed(**feed))(written)


def parts(post):
    return {name: value for name in PARTS if (value := getattr(post, name))}


@given(st.binary() | odd_messages, st.sampled_from(FEEDS))
def test_any_bytes_give_a_post_or_a_reason(message, feed):
    with suppress(NotAPost):
        if post := message_reader(feed)(message):
            assert post.text.encode().decode() == post.text


@given(odd_messages, st.sampled_from(PLAIN))
def test_the_fast_path_changes_no_result(message, feed):
    assert parts(message_reader(feed)(message)) == parts(document_reader(feed)(load_json(message)))


def test_a_clean_message_takes_the_fast_path():
    clean = {"text": "hi", "id": 2**62, "author": 7, "target": "", "thread": None}
    clean |= {"created_at": "Fri May 01 10:00:00 +0000 2026", "features": {"a": 1, "b": "x"}}
    assert fast_parser(Feed())(json.dumps(clean).encode()).created_at == MAY_DAY
    nested = Feed(
        text="title,post.body", author="post.by.0", target="reply.by", created_at="post.at"
    )
    message = {"title": "Hey", "post": {"body": "you", "by": [7], "at": 1777629600}, "reply": None}
    post = fast_parser(nested)(json.dumps(message).encode())
    assert parts(post) == {"text": "Hey\nyou", "author": "7", "created_at": MAY_DAY}


@pytest.mark.parametrize(
    ("rest", "dropped"),
    [
        (rb'"unused": "\ud83d"', None),
        (b'"unused": "caf\xe9"', None),
        (b'"unused": "two\nlines"', None),
        (b'"unused": ' + b"9" * 5_000, None),
        (b'"unused": ' + b'[{"]":' * 50_000 + b"0" + b"}]" * 50_000, None),
        (b'"author": "first", "author": null', None),
        (b'"author": NaN, "created_at": NaN', None),
        (b'"created_at": ""', None),
        (b'"created_at": "0001-01-01T00:00:00+01:00"', None),
        (b'"created_at": "9999-12-31T23:59:59.999999Z"', None),
        (b'"created_at": "yesterday"', "created_at"),
        (b'"created_at": "03/04/2026"', "created_at"),
        (b'"created_at": "2026-05-01 10:00 XYZ"', "created_at"),
        (b'"created_at": 1e300', "created_at"),
        (b'"created_at": true', "created_at"),
        (b'"author": {"name": "alice"}', "author"),
        (b'"thread": [1]', "thread"),
        (b'"community": Infinity', "community"),
        (b'"id": "' + b"x" * 1_001 + b'"', "id"),
        (b'"target": [false]', "target"),
        (b'"features": "none"', "features"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_defect_beside_the_text_is_dropped_and_counted(rest, dropped):
    post = read(b'{%s, "text": "you idiot"}' % rest)
    assert parts(post) == {"text": "you idiot"}
    assert dropped_parts([post]) == ({dropped: 1} if dropped else {})


def test_a_bad_feature_does_not_take_the_others_with_it():
    post = read(b'{"text": "", "features": {"a": 1, "b": [], "c": NaN, "d": 1e999, "e": "x"}}')
    assert post.features == {"a": 1.0, "b": None, "c": None, "d": None, "e": "x"}
    assert dropped_parts([post]) == {"features": 1}


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (rb'{"text": "idiot \ud83d"}', "idiot \ufffd"),
        (b'{"text": "caf\xe9 idiot"}', "caf\ufffd idiot"),
        ('{"text": "é"}'.encode("utf-8-sig"), "é"),
        ('{"text": "é"}'.encode("utf-16"), "é"),
        (b'{"text": "first", "text": "last"}', "last"),
        (b'{"text": 1488}', "1488"),
        (b'{"text": ["one", null, "two"]}', "one\ntwo"),
    ],
)
def test_a_text_is_read_however_it_was_written(message, text):
    assert read(message).text == text


@pytest.mark.parametrize("text", [None, True, {"en": "hi"}, []])
def test_a_message_with_no_text_is_no_post(text):
    with pytest.raises(NotAPost, match="no text at text or body"):
        read({"text": text}, text="text,body")


def test_a_platforms_own_shape_is_mapped():
    message = {"record": {"the body": "hi"}, "user-id": 7, "to": [{"@id": 2**63}], "author": {}}
    post = read(message, text="record.the body", author="user-id", target="to.0.@id")
    assert parts(post) == {"text": "hi", "author": "7", "target": str(2**63)}


def test_an_empty_path_reads_nothing():
    assert parts(read({"text": "hi", "id": "a", "": "b"}, id="")) == {"text": "hi"}


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ({"title": "Hey", "post": {"body": "you"}, "text": 1}, "Hey\nyou"),
        ({"title": "Hey", "post": None}, "Hey"),
        ({"title": "", "post": {"body": "you"}}, "you"),
        ({"title": {}, "post": {"body": "you"}}, "you"),
        ({"title": ""}, ""),
    ],
)
def test_a_title_is_joined_to_a_body(message, text):
    assert read(message, text="title, post.body").text == text


def test_an_expression_takes_the_first_path_that_exists_or_part_of_a_value():
    message = {"short": "hi", "uri": "at://bob/1", "to": [{"id": 1}, {"id": "bob"}, {"id": 1}]}
    paths = {"target": "split(uri, '/')[2]", "other_targets": "to[].id"}
    post = read(message, text="not_null(long.text, short)", **paths)
    assert parts(post) == {"text": "hi", "target": "bob", "other_targets": ("1",)}


def test_targets_are_bounded():
    post = read({"text": "hi", "target": list(range(MAX_TARGETS + 1))})
    assert len({post.target, *post.other_targets}) == MAX_TARGETS
    assert dropped_parts([post]) == {"other_targets": 1}


def test_only_a_false_condition_passes_a_message_over():
    feed = {"when": "starts_with(kind, 'post')", "author": "split(author, '/')[0]"}
    assert read({"kind": "like"}, **feed) is None
    post = read({"kind": 7, "author": 7, "text": "hi"}, **feed)
    assert (parts(post), dropped_parts([post])) == ({"text": "hi"}, {"author": 1})


@pytest.mark.parametrize(
    ("feed", "cause"),
    [
        ({"when": "kind == "}, "not valid JMESPath"),
        ({"target": "to.0.id || reply"}, r"with \[0\]"),
        ({"text": "a || splt(b, '/')"}, "no function splt"),
        ({"preset": "twitter"}, "'jetstream', 'mastodon'"),
    ],
)
def test_a_wrong_mapping_is_refused_with_the_settings(feed, cause):
    with pytest.raises(ValidationError, match=cause):
        Feed(**feed)


@pytest.mark.parametrize(
    "written",
    [
        "2026-05-01T10:00:00Z",
        "2026-05-01T12:00:00+02:00",
        "2026-05-01 10:00:00",
        "2026-05-01 12:00:00.0+02",
        "2026-05-01 12:00:00 +0200 CEST",
        "Fri May 01 10:00:00 +0000 2026",
        "Fri, 01 May 2026 06:00:00 EDT",
        "Fri May 01 2026 12:00:00 GMT+0200 (Central European Summer Time)",
        *(kind(1777629600 * 1000**power) for power in range(4) for kind in (int, float, str)),
    ],
)
def test_a_time_is_read_in_any_usual_form(written):
    assert read({"text": "", "created_at": written}).created_at == MAY_DAY


def test_a_plain_text_topic_takes_the_message_as_it_is():
    assert read('{"é": 007'.encode("utf-8-sig"), format="text").text == '{"é": 007'
    assert read(b"\0caf\xe9 idiot", format="text").text == "\0caf\ufffd idiot"
