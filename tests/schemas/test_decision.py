"""Reading flags and audits."""

import json
from datetime import UTC, datetime

import pytest
from msgspec import to_builtins

from harness.messages import decision, prediction
from upstander.schemas.decision import Rule, Span, read_audit, read_flag


def message(**changes):
    return json.dumps(decision("p") | changes).encode()


def test_nested_parts_are_read_as_structs():
    flag = read_flag(
        message(
            shadow=prediction(0.2),
            evidence=[{"start": 0, "end": 2, "class": "insult"}],
            rules=[{"kind": "block", "term": "x"}],
        )
    )
    assert to_builtins(flag.shadow).items() >= prediction(0.2).items()
    assert (flag.evidence, flag.rules) == ([Span(0, 2, "insult")], [Rule("block", term="x")])


def test_features_keep_their_types():
    features = {"a": 1.0, "b": True, "c": None, "d": "1", "e": "null"}
    assert repr(read_flag(message(features=features | {"a": 1})).features) == repr(features)


@pytest.mark.parametrize("read", [read_flag, read_audit])
@pytest.mark.parametrize("written", ["2026-05-01T12:00:00+02:00", 1_777_629_600])
def test_a_time_knows_its_zone(read, written):
    assert read(message(decided_at=written)).decided_at == datetime(2026, 5, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize("read", [read_flag, read_audit])
@pytest.mark.parametrize(
    "invalid",
    [
        message(format=2),
        message(text=5),
        message(decided_at="2026-05-01T10:00:00"),
        message(scores={"secret": "secret"}),
        message(rules=[{"kind": "secret - at secret"}]),
        b'{"unknown": ' + b"[" * 100_000,
        b'{"text": "secret \xff"}',
        b"",
    ],
    ids=range(8),
)
def test_an_invalid_message_is_refused_without_quoting_it(read, invalid):
    with pytest.raises(ValueError, match=r"^(?!.*secret)"):
        read(invalid)
