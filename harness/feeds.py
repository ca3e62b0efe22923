"""Made-up events in the shapes of real feeds, each following its platform's documentation."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Written:
    """A post, before a platform gives it a shape. People and posts are numbers."""

    number: int
    author: int
    text: str
    at: datetime = datetime(2026, 5, 1, 10, tzinfo=UTC)
    parent: "Written | None" = None
    mentions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Shapes:
    posts: dict[str, Callable[[Written], dict]]  # each way in which the feed can carry a post
    others: list  # ordinary events that hold none


def _did(person):
    return f"did:plc:{person:a>24}"


def _strong_ref(post):
    return {"cid": "bafyrei" + "a" * 52, "uri": f"at://{_did(post.author)}/{_POST}/3k{post.number}"}


def _commit(collection, record=None, number=0):
    operation = {"operation": "create", "record": record} if record else {"operation": "delete"}
    return {"rev": "3l3qo2vutsw2b", "collection": collection, "rkey": f"3k{number}", **operation}


def _skeet(post):
    record = {"$type": _POST, "text": post.text, "langs": ["en"], "createdAt": "2031-01-01T00:00Z"}
    if post.parent:
        record["reply"] = dict.fromkeys(("parent", "root"), _strong_ref(post.parent))
    link = {"$type": "app.bsky.richtext.facet#link", "uri": "https://example.com"}
    named = [{"$type": "app.bsky.richtext.facet#mention", "did": _did(n)} for n in post.mentions]
    if named:
        index = {"byteStart": 0, "byteEnd": 1}
        record["facets"] = [{"index": index, "features": [feature]} for feature in [link, *named]]
    return _commit(_POST, record, post.number)


def _jetstream(commit, post):
    when = int(post.at.timestamp()) * 10**6
    return {"did": _did(post.author), "time_us": when, "kind": "commit", "commit": commit}


def _jetstream_2(commit, post):
    kind = "network.bsky.jetstream.subscribeEvents#commit"
    envelope = {"$type": kind, "did": _did(post.author), "seq": 7, "time": post.at.isoformat()}
    return {"$type": "message", "payload": envelope | commit}


def _status(post):
    def account(person):
        return {"id": str(person), "username": f"user{person}", "acct": f"user{person}@example.com"}

    addressed = [post.parent.author, *post.mentions] if post.parent else post.mentions
    return {
        "id": str(post.number),
        "created_at": f"{post.at:%Y-%m-%dT%H:%M:%S}.000Z",
        "in_reply_to_id": post.parent and str(post.parent.number),
        "in_reply_to_account_id": post.parent and str(post.parent.author),
        "spoiler_text": "",
        "content": f"<p>{post.text}</p>",
        "reblog": None,
        "account": account(post.author) | {"note": "<p>Hello</p>", "created_at": "2017-04-02"},
        "mentions": [account(person) for person in addressed],
        "media_attachments": [],
        "poll": None,
    }


def _streamed(event, payload):
    return {"stream": ["public"], "event": event, "payload": json.dumps(payload)}


def _message(post):
    reply = {"type": 19, "referenced_message": _message(post.parent)} if post.parent else {}
    return {
        "id": str(post.number),
        "type": 0,
        "channel_id": "500",
        "guild_id": "600",
        "author": {"id": str(post.author), "username": f"user{post.author}"},
        "content": post.text,
        "timestamp": post.at.isoformat(timespec="microseconds"),
        "mentions": [{"id": str(person)} for person in post.mentions],
        "embeds": [],
    } | reply


def _dispatch(name, data):
    return {"op": 0, "s": 42, "t": name, "d": data}


def _row(post):
    return {
        "id": post.number,
        "user_id": post.author,
        "body": post.text,
        "recipient_id": post.parent and post.parent.author,
        "thread_id": post.parent and post.parent.number,
        "created_at": int(post.at.timestamp()) * 10**6,
    }


def _change(op, after=None, before=None):
    source = {"connector": "postgresql", "table": "comments", "ts_ms": 1777629600000}
    return {"before": before, "after": after, "source": source, "op": op, "ts_ms": 1777629600123}


def _with_schema(payload):
    return {"schema": {"type": "struct", "fields": []}, "payload": payload}


_POST = "app.bsky.feed.post"
_SOME = Written(1, 1, "an earlier post")
_LIKE = _commit("app.bsky.feed.like", {"subject": _strong_ref(_SOME), "createdAt": "2026-05-01"})

FEEDS = {
    "jetstream": Shapes(
        {
            "version 1": lambda post: _jetstream(_skeet(post), post),
            "version 2": lambda post: _jetstream_2(_skeet(post), post),
        },
        [
            _jetstream(_LIKE, _SOME),
            _jetstream(_commit("app.bsky.graph.follow", {"subject": _did(2)}), _SOME),
            _jetstream(_commit("com.example.note", {"text": "another app's record"}), _SOME),
            _jetstream(_commit(_POST), _SOME),
            _jetstream_2(_LIKE, _SOME),
            {"did": _did(1), "time_us": 1, "kind": "identity", "identity": {"handle": "a.example"}},
            {"did": _did(1), "time_us": 1, "kind": "account", "account": {"active": False}},
            {"$type": "message", "payload": {"$type": "…#info", "name": "OutdatedCursor"}},
        ],
    ),
    "mastodon": Shapes(
        {
            "WebSocket": lambda post: _streamed("update", _status(post)),
            "WebSocket edit": lambda post: _streamed("status.update", _status(post)),
            "webhook": lambda post: {"event": "status.created", "object": _status(post)},
            "bare": _status,
        },
        [
            _streamed("delete", 1),
            _streamed("update", _status(_SOME) | {"content": "", "reblog": _status(_SOME)}),
            _streamed("notification", {"type": "favourite", "status": _status(_SOME)}),
            _streamed("announcement", {"id": "1", "content": "<p>We move on Monday.</p>"}),
            {"stream": ["user"], "event": "filters_changed"},
            {"event": "delete", "payload": "01HZX3"},
            {"event": "report.created", "object": {"id": "8", "statuses": [_status(_SOME)]}},
            107214471804101576,
        ],
    ),
    "discord": Shapes(
        {
            "Gateway": lambda post: _dispatch("MESSAGE_CREATE", _message(post)),
            "Gateway edit": lambda post: _dispatch("MESSAGE_UPDATE", _message(post)),
            "bare": _message,
        },
        [
            _dispatch("TYPING_START", {"channel_id": "500", "user_id": "1", "timestamp": 1}),
            _dispatch("MESSAGE_DELETE", {"id": "1", "channel_id": "500"}),
            _dispatch("MESSAGE_UPDATE", {"id": "1", "channel_id": "500", "embeds": [{}]}),
            _dispatch("MESSAGE_CREATE", _message(_SOME) | {"content": "", "type": 7}),
            _dispatch("AUTO_MODERATION_ACTION_EXECUTION", {"content": "already blocked"}),
            _message(_SOME) | {"content": ""},
            {"op": 11, "t": None, "s": None, "d": None},
            {"op": 10, "d": {"heartbeat_interval": 45000}},
        ],
    ),
    "debezium": Shapes(
        {
            "with schema": lambda post: _with_schema(_change("c", _row(post))),
            "without schema": lambda post: _change("u", _row(post), _row(_SOME)),
            "MongoDB": lambda post: _with_schema(_change("r", json.dumps(_row(post)))),
            "flattened": lambda post: _row(post) | {"__deleted": "false"},
            "flattened, with schema": lambda post: _with_schema(_row(post)),
        },
        [
            _with_schema(_change("d", before=_row(_SOME))),
            _change("d", before=_row(_SOME)),
            _change("t"),
            _change("c", _row(_SOME) | {"body": None}),
            _row(_SOME) | {"__deleted": "true"},
        ],
    ),
}
