"""SASL OAUTHBEARER: tokens by OAuth's client credentials grant, for both of our Kafka clients."""

import asyncio
import logging
import ssl
import time
from urllib.parse import quote_plus

import httpx
from aiokafka import abc as aiokafka_abc
from kafka.errors import KafkaConnectionError
from kafka.net.sasl import oauth as kafka_oauth

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.errors import UpstanderError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_ASSUMED_LIFETIME_SECONDS = 60
_USABLE_SHARE = 0.8  # of a token's lifetime


class _Tokens:
    def __init__(self, settings: ConnectionSettings) -> None:
        self._settings = settings
        self._token, self._renew_at = "", 0.0

    def extensions(self) -> dict[str, str]:
        return dict(pair.split("=", 1) for pair in self._settings.kafka_oauth_extensions or ())

    def _current(self) -> str:
        if (now := time.time()) >= self._renew_at:
            self._token, lifetime = _request_token(self._settings)
            self._renew_at = now + _USABLE_SHARE * lifetime
        return self._token

    def _current_or(self, connection_error: type[Exception]) -> str:
        """A client takes the error for a failed connection, and tries again."""
        try:
            return self._current()
        except UpstanderError as error:
            log.warning("%s", error)
            raise connection_error(str(error)) from None


class BlockingTokens(_Tokens, kafka_oauth.AbstractTokenProvider):  # type: ignore[misc]
    """For kafka-python. It fetches a token at once, so that a command can name the cause."""

    def __init__(self, settings: ConnectionSettings) -> None:
        super().__init__(settings)
        self._current()

    def token(self) -> str:
        return self._current_or(KafkaConnectionError)


class AsyncTokens(_Tokens, aiokafka_abc.AbstractTokenProvider):  # type: ignore[misc]
    """For aiokafka."""

    async def token(self) -> str:
        return await asyncio.to_thread(self._current_or, ConnectionError)


def _request_token(settings: ConnectionSettings) -> tuple[str, float]:
    """A new token, and the seconds for which it is valid."""
    secret = settings.kafka_password.get_secret_value() if settings.kafka_password else ""
    scope = {"scope": settings.kafka_oauth_scope} if settings.kafka_oauth_scope else {}
    try:
        answer = httpx.post(
            settings.kafka_oauth_url or "",
            data={"grant_type": "client_credentials", **scope},
            auth=(quote_plus(settings.kafka_username or ""), quote_plus(secret)),  # by RFC 6749
            verify=ssl.create_default_context(cafile=settings.kafka_oauth_ca_file),
            timeout=_TIMEOUT_SECONDS,
        )
        grant = answer.raise_for_status().json()
        return grant["access_token"], float(grant.get("expires_in") or _ASSUMED_LIFETIME_SECONDS)
    except httpx.HTTPStatusError as error:
        cause = f"HTTP {error.response.status_code}"
    except (httpx.HTTPError, OSError) as error:
        cause = type(error).__name__
    except (ValueError, LookupError, TypeError):
        cause = "its answer holds none"
    raise UpstanderError(
        f"Can't get a token for Kafka ({cause}); check kafka_oauth_url, and the client's id and "
        "secret in kafka_username and kafka_password."
    )
