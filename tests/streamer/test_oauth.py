"""SASL OAUTHBEARER, on a real broker."""

import asyncio
import json
import time
from base64 import b64encode, urlsafe_b64encode
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
from pydantic import ValidationError

from harness.platform import PASSWORD, USER, eventually
from harness.services.json_server import serve_json
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.batches import OutgoingMessage
from upstander.streamer.transport.producer import RetryingProducer

LIFETIME_SECONDS = 3


def unsigned_token(**claims):
    pieces = (urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return "".join(f"{piece.decode().rstrip('=')}." for piece in pieces)


@pytest.fixture
def issuer(secured, secured_kafka, pki, server_tls):
    """A token endpoint, and the settings that use it."""
    state = SimpleNamespace(up=True, expiry=0, refusals=0)
    login = "Basic " + b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    def answer(request):
        form = parse_qs(request.rfile.read(int(request.headers["Content-Length"])).decode())
        if not state.up:
            state.refusals += 1
            return 503, {}
        if (request.headers["Authorization"], *form["grant_type"]) != (login, "client_credentials"):
            return 401, {"error": "invalid_client"}
        state.expiry = time.time() + LIFETIME_SECONDS
        token = unsigned_token(sub=USER, scope=form["scope"][0], exp=state.expiry)
        return 200, {"access_token": token, "expires_in": LIFETIME_SECONDS}

    with serve_json(answer, tls=server_tls) as url:
        state.settings = {
            "broker": secured_kafka.address("SASL_SSL"),
            "kafka_ca_file": pki.ca,
            "kafka_sasl": "oauthbearer",
            "kafka_username": USER,
            "kafka_password": PASSWORD,
            "kafka_oauth_url": f"{url}/token",
            "kafka_oauth_ca_file": pki.ca,
            "kafka_oauth_scope": "posts",
            "kafka_oauth_extensions": "logicalCluster=lkc-1,identityPoolId=pool-1",
        }
        yield state


def test_both_clients_outlive_their_token_and_an_outage_of_its_issuer(secured, issuer):
    settings = secured.changed(**issuer.settings)
    message = OutgoingMessage(secured.posts_topic, b"key", b"value")

    async def send_before_and_after():
        async with RetryingProducer(settings) as producer:
            await producer.deliver([message])
            issuer.up = False
            await asyncio.to_thread(eventually, lambda: time.time() > issuer.expiry)
            sending = asyncio.create_task(producer.deliver([message]))
            await asyncio.to_thread(eventually, lambda: issuer.refusals)
            issuer.up = True
            assert await sending == []

    asyncio.run(send_before_and_after())
    assert len(list(cluster.read_topics(settings, [secured.posts_topic]))) >= 2


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"kafka_password": f"{PASSWORD}-not"}, r"Can't get a token for Kafka \(HTTP 401"),
        ({"kafka_oauth_ca_file": None}, r"Can't get a token for Kafka \(ConnectError"),
        ({"kafka_oauth_scope": "other"}, "Can't connect to Kafka"),
    ],
)
def test_a_wrong_login_names_the_cause_and_no_secret(secured, issuer, monkeypatch, wrong, cause):
    monkeypatch.setattr(cluster, "_CONNECT_MS", 1_000)
    settings = secured.changed(**issuer.settings | wrong)
    with pytest.raises(UpstanderError, match=cause) as refusal, cluster.admin(settings):
        pass
    assert PASSWORD not in str(refusal.value)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({}, "need each other"),
        ({"kafka_oauth_url": "login.example/token"}, "starts with https://"),
        ({"kafka_oauth_url": "http://login.example", "kafka_tls": True}, "must start with https"),
        ({"kafka_oauth_url": "https://a.example", "kafka_oauth_extensions": "x"}, "name=value"),
    ],
)
def test_incomplete_settings_are_refused(wrong, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(kafka_sasl="OAUTHBEARER", kafka_username=USER, kafka_password=PASSWORD, **wrong)
