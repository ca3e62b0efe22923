"""The registry's keys in Redis, and the transaction through which every change goes."""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar, cast

from pydantic import BaseModel, ValidationError
from redis import Redis
from redis.client import Pipeline

from upstander.registry.redis_client import redis_errors
from upstander.schemas.errors import UpstanderError

STATE, HISTORY, POLICIES, PINS = "state", "history", "policies", "pins"
REVISION = "revision"  # a new random value with each change, so that one small read shows any

Result = TypeVar("Result")
Stored = TypeVar("Stored", bound=BaseModel)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def bundle_name(version: str) -> str:
    return f"bundle:{version}"


def file_name(digest: str) -> str:
    return f"file:{digest}"


@dataclass(frozen=True)
class Keys:
    """`keys[STATE]` is the full key of that name."""

    redis: Redis
    prefix: str

    def __getitem__(self, name: str) -> str:
        return f"{self.prefix}:registry:{name}"

    def read(self, command: str, name: str, *arguments: int | str) -> Any:
        with redis_errors():
            return getattr(self.redis, command)(self[name], *arguments)

    def parse(self, kind: type[Stored], name: str, stored: bytes) -> Stored:
        try:
            return kind.model_validate_json(stored)
        except ValidationError:
            raise UpstanderError(
                f"Redis's {self[name]} is damaged or from a newer release; upgrade Upstander, "
                "or delete that key, so that a worker or the monitor restores it."
            ) from None

    def transact(self, edit: Callable[[Pipeline], Result]) -> Result:
        """Run `edit`, which reads from Redis and queues its writes, until no other change races it.

        If it queues nothing, nothing is written.
        """

        def attempt(transaction: Pipeline) -> Any:  # redis-py's stubs allow no other result
            transaction.multi()
            result = edit(transaction)
            if len(transaction):
                transaction.set(self[REVISION], secrets.token_hex(8))
            return result

        watched = (self[name] for name in (STATE, HISTORY, POLICIES, PINS))
        with redis_errors(self.redis):
            return cast(Result, self.redis.transaction(attempt, *watched, value_from_callable=True))


def now_or_after(last: datetime | None) -> datetime:
    """The time for a change, which must follow the last one even if this clock is slow."""
    now = datetime.now(UTC)
    return max(now, last + timedelta(microseconds=1)) if last else now
