"""Retrying a compare-and-set fairly.

A process with a large batch could lose every race to one with small batches, and would fall ever
further behind. So once there is a conflict, all take a lock for a while. The lock is only for
fairness: nothing goes wrong if it expires, or if Redis loses it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import TypeVar

from redis import Redis
from redis.exceptions import LockNotOwnedError

T = TypeVar("T")

_LOCK_SECONDS = 5  # how long a process that is killed holds the others up
_CONTENDED_SECONDS = 60


class FairRetry:
    def __init__(self, redis: Redis, key: str) -> None:
        self._lock = redis.lock(key, _LOCK_SECONDS, sleep=0.005)
        self._contended_at = -inf

    def until_done(self, attempt: Callable[[], T | None]) -> T:
        """`attempt` returns None if another process wrote first."""
        if time.monotonic() > self._contended_at + _CONTENDED_SECONDS:
            if not self._lock.locked() and (result := attempt()) is not None:
                return result
            self._contended_at = time.monotonic()
        if not self._lock.acquire(blocking=False):
            self._contended_at = time.monotonic()
            self._lock.acquire()
        try:
            while (result := attempt()) is None:
                self._contended_at = time.monotonic()
            return result
        finally:
            with suppress(LockNotOwnedError):
                self._lock.release()
