"""Opening Redis, and saying what went wrong without giving away its password."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.errors import UpstanderError


class RedisUnavailable(UpstanderError):
    """Redis did not answer, or refused. It may pass."""


def open_redis(settings: ConnectionSettings, *, decode_responses: bool = False) -> redis.Redis:
    """A client that connects on first use, and fails within seconds."""
    if settings.redis is None:
        raise UpstanderError("This needs Redis; set UPSTANDER_REDIS or pass --redis with its URL.")
    url = settings.redis.get_secret_value()
    options: dict[str, str] = {}
    if settings.redis_password:
        options["password"] = settings.redis_password.get_secret_value()
    if settings.redis_ca_file:
        options["ssl_ca_certs"] = str(settings.redis_ca_file)
    try:
        # An unescaped / ? or # ends the host early, and part of the password would stand for it.
        if url.count("@") != urlsplit(url).netloc.count("@"):
            raise ValueError
        return redis.Redis.from_url(
            url,
            decode_responses=decode_responses,
            socket_connect_timeout=3,
            socket_timeout=10,
            retry=Retry(NoBackoff(), 0),
            **options,
        )
    except ValueError:
        raise UpstanderError(
            "The Redis URL is not valid; write redis://host:port/0, and give a password with "
            "special characters as UPSTANDER_REDIS_PASSWORD."
        ) from None


@contextmanager
def redis_errors() -> Iterator[None]:
    """Raise Redis's errors as `RedisUnavailable`."""
    try:
        yield
    except redis.AuthenticationError:
        raise RedisUnavailable(
            "Redis refused the password; check UPSTANDER_REDIS and UPSTANDER_REDIS_PASSWORD."
        ) from None
    except (redis.ConnectionError, redis.TimeoutError) as error:
        why = str(error).rstrip(".")
        raise RedisUnavailable(
            f"Can't reach Redis ({why}); check UPSTANDER_REDIS, and that it runs."
        ) from None
    except redis.RedisError as error:
        # The server's own words may quote the command, and so a password.
        raise RedisUnavailable(
            f"Redis refused a command ({type(error).__name__}); see its log and its free memory."
        ) from None
