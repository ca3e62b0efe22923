"""CPU time to turn one message into a post: for plain paths, each preset and each framing."""

import json
import time
from functools import partial
from types import SimpleNamespace

from harness import schema_registry
from harness.feeds import FEEDS, Written
from harness.platform import PASSWORD, USER
from harness.services.json_server import serve_json
from upstander.schemas.settings import Settings
from upstander.streamer.decoding import decode

TEXT = "I went to the match on Saturday, and honestly the second half was a disgrace"
REPLY = Written(11, 2, TEXT, parent=Written(10, 1, TEXT))
PLAIN = {"text": TEXT, "id": "p1", "author": "a", "target": "b", "created_at": "2026-05-01T10:00Z"}
NESTED = PLAIN | {"author": {"id": 7, "name": "ann"}, "reply": {"to": {"id": 8}}}
NESTED_PATHS = {"author": "author.id", "target": "reply.to.id"}
_BATCH, _REPEATS = 1_000, 7


def microseconds(messages, **settings):
    """The least CPU time for a message, over several batches."""
    values = [sent if isinstance(sent, bytes) else json.dumps(sent).encode() for sent in messages]
    records = [SimpleNamespace(topic="posts", value=values[n % len(values)]) for n in range(_BATCH)]
    run, times = partial(decode, records, Settings(**settings)), []
    assert not run().failures
    for _ in range(_REPEATS):
        started = time.process_time()
        run()
        times.append(time.process_time() - started)
    return f"{min(times) / _BATCH * 1e6:.1f}"


def main():
    print("| feed | µs for a post | µs for an event that is passed over |\n|---|---|---|")
    print(f"| plain paths | {microseconds([PLAIN])} | |")
    print(f"| nested paths | {microseconds([NESTED], feed=NESTED_PATHS)} | |")
    print(f"| plain paths, with a part dropped | {microseconds([PLAIN | {'author': {}}])} | |")
    for preset, shapes in FEEDS.items():
        post, feed = next(iter(shapes.posts.values()))(REPLY), {"preset": preset}
        figures = (microseconds(messages, feed=feed) for messages in ([post], shapes.others))
        print(f"| `{preset}` | {' | '.join(figures)} |")
    comment = {"text": TEXT, "id": "0" * 32, "by": {"id": 7}, "created_at": REPLY.at}
    login = {"schema_registry_username": USER, "schema_registry_password": PASSWORD}
    with serve_json(schema_registry.answer) as url:
        for name, encode in (
            ("Avro", schema_registry.as_avro),
            ("Protobuf", schema_registry.as_protobuf),
            ("JSON Schema", schema_registry.as_json),
        ):
            print(f"| {name} | {microseconds([encode(comment)], schema_registry=url, **login)} | |")


if __name__ == "__main__":
    main()
