"""Opening Redis, and saying what went wrong without giving away its password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from upstander.schemas.connection_settings import ConnectionSettings
from upstander.schemas.errors import UpstanderError

# redis-py takes any name in a URL, and fails on a wrong one only when it connects.
_URL_OPTIONS = (
    *("host", "port", "path", "connection_class"),  # which redis-py makes of the URL's other parts
    *("db", "username", "password", "client_name", "protocol", "max_connections"),
    *("socket_timeout", "socket_connect_timeout", "socket_keepalive"),
    *("health_check_interval", "retry_on_timeout"),
    *("ssl_certfile", "ssl_keyfile", "ssl_password", "ssl_ciphers"),
    *("ssl_ca_certs", "ssl_ca_path", "ssl_ca_data", "ssl_cert_reqs", "ssl_check_hostname"),
)
_VERIFIED = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}


class RedisUnavailable(UpstanderError):
    """Redis did not answer, or refused. It may pass."""


def open_redis(settings: ConnectionSettings) -> redis.Redis:
    """A client that connects on first use, and fails within seconds."""
    if settings.redis is None:
        raise UpstanderError("This needs Redis; set UPSTANDER_REDIS or pass --redis with its URL.")
    options: dict[str, Any] = {"socket_connect_timeout": 3, "socket_timeout": 10}
    if settings.redis_password:
        options["password"] = settings.redis_password.get_secret_value()
    if settings.redis_ca_file:
        options["ssl_ca_certs"] = str(settings.redis_ca_file)
    options |= _options_in(settings.redis.get_secret_value())
    if options.get("connection_class") is redis.SSLConnection:
        options |= _VERIFIED
    return redis.Redis.from_pool(redis.ConnectionPool(retry=Retry(NoBackoff(), 0), **options))


@contextmanager
def redis_errors(writer: redis.Redis | None = None) -> Iterator[None]:
    """Raise Redis's errors as `RedisUnavailable`. A `writer` that finds a replica reconnects."""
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
    except redis.ReadOnlyError:
        if writer:  # after a failover, only a new connection leads to the new primary
            writer.connection_pool.disconnect(inuse_connections=False)
        raise RedisUnavailable(
            "Redis is a read-only replica, as after a failover; "
            "if that lasts, point UPSTANDER_REDIS at the primary."
        ) from None
    except redis.RedisError as error:
        # The server's own words may quote the command, and so a password.
        raise RedisUnavailable(
            f"Redis refused a command ({type(error).__name__}); see its log and its free memory."
        ) from None


def _options_in(url: str) -> dict[str, Any]:
    try:
        parts = urlsplit(url)
        # An unescaped / ? or # ends the host early, and part of the password would stand for it.
        if url.count("@") != parts.netloc.count("@"):
            raise ValueError
        # redis-py would take database 0 for any path that is no number.
        if parts.scheme != "unix" and not re.fullmatch(r"[/\d]*", parts.path):
            raise ValueError
        options: dict[str, Any] = dict(parse_url(url))  # type: ignore[no-untyped-call]
    except ValueError:
        raise UpstanderError(
            "The Redis URL is not valid; write redis://host:port/0, and give a password with "
            "special characters as UPSTANDER_REDIS_PASSWORD."
        ) from None
    for name, value in options.items():
        if name not in _URL_OPTIONS:
            meant = get_close_matches(name, _URL_OPTIONS, n=1, cutoff=0.7)
            advice = f"did you mean {meant[0]}?" if meant else "remove it (rediss:// turns on TLS)."
            raise UpstanderError(f"The Redis URL has an unknown option, {name!r}; {advice}")
        if value != _VERIFIED.get(name, value):
            raise UpstanderError(
                f"Redis's certificate is always verified; remove {name} from its URL, "
                "and give a private CA as UPSTANDER_REDIS_CA_FILE."
            )
    return options
