"""The one place that says how any Kafka client of ours connects."""

import ssl
from typing import Any

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.errors import UpstanderError

# Room for the largest post with JSON's worst escaping, which is six bytes for one.
MAX_OUTPUT_BYTES = 8 * 2**20


class SchemaRegistryUnavailable(UpstanderError):
    """The Schema Registry did not answer, or refused us. The message may well be sound."""


def client_options(settings: ConnectionSettings, *, blocking: bool = False) -> dict[str, Any]:
    """Keyword arguments for a client of aiokafka or, if `blocking`, of kafka-python."""
    options: dict[str, Any] = {"bootstrap_servers": list(settings.broker), "client_id": "upstander"}
    protocol = "PLAINTEXT"
    if settings.uses_kafka_tls:
        protocol = "SSL"
        options["ssl_context"] = _tls_context(settings)
    if settings.kafka_sasl and settings.kafka_password:
        protocol = f"SASL_{protocol}"
        options["sasl_mechanism"] = settings.kafka_sasl
        if settings.kafka_sasl == "OAUTHBEARER":
            from upstander.streamer.oauth import AsyncTokens, BlockingTokens  # slow to import

            tokens = BlockingTokens if blocking else AsyncTokens
            options["sasl_oauth_token_provider"] = tokens(settings)
        else:
            options["sasl_plain_username"] = settings.kafka_username
            options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options | {"security_protocol": protocol}


def _tls_context(settings: ConnectionSettings) -> ssl.SSLContext:
    password = settings.kafka_key_password
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            # With no password at all, OpenSSL would stop and ask at the terminal.
            secret = password.get_secret_value() if password else ""
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, secret)
    except OSError:
        raise UpstanderError(
            "Can't load Kafka's TLS files; check that they are readable PEM, that the key "
            "belongs to the certificate, and kafka_key_password."
        ) from None
    return context
