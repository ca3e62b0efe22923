import ssl
from types import SimpleNamespace

import pytest
import trustme
from cryptography.hazmat.primitives import serialization as pem

from harness.platform import PASSWORD, USER, WITH_PERMISSIONS, Platform
from harness.services.kafka import run_kafka


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    authority = trustme.CA(key_type=trustme.KeyType.RSA)
    server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("worker.example")
    blobs = {
        "ca": authority.cert_pem,
        "other_ca": trustme.CA().cert_pem,
        "server_cert": server.cert_chain_pems[0],
        "server_key": server.private_key_pem,
        "client_cert": client.cert_chain_pems[0],
        "client_key": client.private_key_pem,
    }
    for name, blob in blobs.items():
        blob.write_to_path(folder / f"{name}.pem")
    return SimpleNamespace(**{name: folder / f"{name}.pem" for name in blobs})


@pytest.fixture(scope="session")
def server_tls(pki):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki.server_cert, pki.server_key)
    return context


@pytest.fixture(scope="session")
def secured_kafka(pki):
    """A broker with TLS, SASL and permissions, which tests may also stop and pause."""
    key = pem.load_pem_private_key(pki.server_key.read_bytes(), None)
    pkcs8 = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
    modules = "org.apache.kafka.common.security"
    scram = f"{modules}.scram.ScramLoginModule required;"
    sasl = "listener.name.sasl_ssl"
    properties = WITH_PERMISSIONS | {
        "auto.create.topics.enable": "true",  # Kafka's default
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": pkcs8.decode().replace("\n", " "),
        "ssl.keystore.certificate.chain": pki.server_cert.read_text().replace("\n", " "),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": pki.ca.read_text().replace("\n", " "),
        "listener.name.ssl.ssl.client.auth": "required",
        f"{sasl}.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        # With no validator named, Kafka takes unsigned tokens, and checks their claims.
        f"{sasl}.oauthbearer.sasl.jaas.config": (
            f"{modules}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="posts";'
        ),
        f"{sasl}.oauthbearer.connections.max.reauth.ms": "60000",
        f"{sasl}.scram-sha-256.sasl.jaas.config": scram,
        f"{sasl}.scram-sha-512.sasl.jaas.config": scram,
        f"{sasl}.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        ),
    }
    with run_kafka(["SSL", "SASL_SSL"], properties, {USER: PASSWORD}) as kafka:
        yield kafka


@pytest.fixture
def secured(secured_kafka, settings, tmp_path):
    """The platform, on that broker's plain listener."""
    moved = settings.model_copy(update={"broker": (secured_kafka.address(),)})
    with Platform(moved, tmp_path) as platform:
        platform.create_topics()
        yield platform
