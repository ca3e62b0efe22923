from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from harness.delivery import CRUEL, start_worker
from harness.platform import PASSWORD, USER, eventually
from harness.schema_registry import answer, as_avro, as_json, as_protobuf, framed
from harness.services.json_server import serve_json
from upstander.schemas.settings import Settings
from upstander.streamer.cluster import SchemaRegistryUnavailable
from upstander.streamer.decoding import decode
from upstander.streamer.processes import LOOPBACK, free_port

ID = "6f1c1f0e-5d5b-4c1e-9a55-0b6d0c2f7a11"
MAY_DAY = datetime(2026, 5, 1, 10, tzinfo=UTC)
COMMENT = {"text": CRUEL[0], "id": ID, "by": {"id": 7}, "created_at": MAY_DAY}
FORMATS = [as_avro, as_protobuf, as_json]
LOGIN = {"schema_registry_username": USER, "schema_registry_password": PASSWORD}


@pytest.fixture(scope="module")
def registry(pki, server_tls):
    with serve_json(answer, tls=server_tls) as url:
        yield {"schema_registry": url, "schema_registry_ca_file": pki.ca, **LOGIN}


def decoded(*messages, **settings):
    records = [SimpleNamespace(topic="posts", value=message) for message in messages]
    return decode(records, Settings(feed={"author": "by.id"}, **settings))


@pytest.mark.parametrize("encode", FORMATS)
def test_each_format_is_read_through_the_mapping(registry, encode):
    messages = encode(COMMENT), encode(COMMENT | {"text": ""}), b'{"text": "not framed"}'
    post, *others = decoded(*messages, **registry).posts
    assert (post.text, post.id, post.author, post.target) == (CRUEL[0], ID, "7", None)
    assert post.created_at == MAY_DAY
    assert [later.text for later in others] == ["", "not framed"]


def test_an_avro_value_that_breaks_its_logical_type_does_not_lose_the_post(registry):
    message = as_avro(COMMENT | {"created_at": 2**63 - 1}).replace(ID.encode(), b"x" * len(ID))
    (post,) = decoded(message, **registry).posts
    assert (post.text, post.id) == (CRUEL[0], "x" * len(ID))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (framed(99, b"secret"), "has no schema 99"),
        (framed(2**31, b"secret"), "has no schema -"),
        (as_avro(COMMENT)[:12], "does not fit schema 1"),
        (as_protobuf(COMMENT)[:12], "does not fit schema 2"),
        (framed(2, b"\2\x7esecret"), "does not fit schema 2"),
        (framed(3, b"secret"), "does not fit schema 3"),
    ],
)
def test_a_message_that_no_schema_can_read_is_a_dead_letter(registry, message, cause):
    (failure,) = decoded(message, **registry).failures
    assert cause in failure.detail
    assert "secret" not in failure.detail


def test_without_the_setting_the_error_names_it():
    (failure,) = decoded(as_avro(COMMENT)).failures
    assert "set UPSTANDER_SCHEMA_REGISTRY" in failure.detail


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("password", "HTTP 401.*password"), ("path", "HTTP 404"), ("authority", "ConnectError")],
)
def test_a_wrong_setting_is_an_outage_and_no_dead_letter(registry, pki, fault, cause):
    wrong = {
        "password": {"schema_registry_password": f"{PASSWORD}-not"},
        "path": {"schema_registry": f"{registry['schema_registry']}/wrong"},
        "authority": {"schema_registry_ca_file": pki.other_ca},
    }
    with pytest.raises(SchemaRegistryUnavailable, match=cause):
        decoded(as_avro(COMMENT), **registry | wrong[fault])


@pytest.mark.parametrize("encode", [as_avro, as_protobuf])
def test_an_outage_between_a_schema_and_its_reference_is_no_dead_letter(encode):
    out = ["/subjects/"]

    def failing(request):
        return (500, "down") if request.path.startswith(tuple(out)) else answer(request)

    with serve_json(failing) as url:
        with pytest.raises(SchemaRegistryUnavailable):
            decoded(encode(COMMENT), schema_registry=url, **LOGIN)
        out.clear()
        assert decoded(encode(COMMENT), schema_registry=url, **LOGIN).posts


def test_a_worker_waits_out_an_outage_and_is_not_ready_meanwhile(platform):
    port = free_port()
    worker = start_worker(platform, schema_registry=f"http://{USER}:{PASSWORD}@{LOOPBACK}:{port}")
    platform.send([encode(COMMENT | {"text": CRUEL[n]}) for n, encode in enumerate(FORMATS)])
    eventually(lambda: not worker.ready())
    assert worker.metric("upstander_schema_registry_retries_total") > 0
    assert platform.backlog() == len(FORMATS)

    with serve_json(answer, port):
        platform.drain()
    eventually(worker.ready)
    assert sorted(flag["text"] for flag in platform.read("flags")) == sorted(CRUEL)
    assert platform.read("dead-letters") == []
    assert "Can't read from the Schema Registry" in worker.log()
    assert PASSWORD not in worker.log()
