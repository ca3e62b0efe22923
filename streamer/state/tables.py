"""Millions of small values that expire, for a third of the memory that a key for each would take.

The values that are written in one period share a Redis hash, which expires as a whole. A value is
in one hash at a time, so writing it again moves it to the present period's.
"""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Generic, NamedTuple, TypeVar, cast

from redis import Redis

from upstander.schemas.incident_settings import DAY
from upstander.streamer.state.compare_and_set import Transaction

T = TypeVar("T")

LONG_PERIOD = 5 * DAY  # for what is kept for a month


class Table(NamedTuple):
    """A value is kept for `seconds` after it is written, and for up to a `period` more."""

    name: str
    seconds: int
    period: int  # part of the format

    def hashes(self, now: float) -> list[str]:
        """Oldest first, and including the next, in case another machine's clock is ahead."""
        first, last = int(now - self.seconds) // self.period, int(now) // self.period + 1
        return [f"{self.name}:{number}" for number in range(first, last + 1)]

    def current(self, now: float) -> tuple[str, int]:
        """The hash to write to, and its seconds to live."""
        number, passed = divmod(int(now), self.period)
        return f"{self.name}:{number}", self.period - passed + self.seconds


def scan(redis: Redis, tables: Iterable[Table]) -> Iterator[dict[bytes, bytes]]:
    """Every value, in parts. One that is written meanwhile may come twice."""
    now = time.time()
    for key in chain.from_iterable(table.hashes(now) for table in tables):
        cursor = None
        while cursor != 0:
            cursor, part = cast(
                tuple[int, dict[bytes, bytes]], redis.hscan(key, cursor or 0, count=2_000)
            )
            yield part


class Fields:
    """What one transaction reads and writes in some tables. A field is in only one of them."""

    def __init__(self, transaction: Transaction, tables: Sequence[Table]) -> None:
        self._transaction, self._now = transaction, time.time()
        self._hashes = [key for table in tables for key in table.hashes(self._now)]
        self._homes: dict[str, str] = {}

    def read(self, fields: Collection[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        if fields:
            parts = self._transaction.read(self._hashes, fields)
            for key, part in zip(self._hashes, parts, strict=True):
                found |= part
                self._homes |= dict.fromkeys(part, key)
        return found

    def write(self, table: Table, values: Mapping[str, bytes]) -> None:
        """Each field must have been read, or be new."""
        if not values:
            return
        key, seconds = table.current(self._now)
        moved = defaultdict(list)
        for field in self._homes.keys() & values.keys():
            if (home := self._homes[field]) != key:
                moved[home].append(field)
        for home, fields in moved.items():
            self._transaction.add_in_parts("HDEL", home, fields)
        self._transaction.write(key, values)
        self._transaction.commands.append(("EXPIRE", key, seconds))

    def delete(self, fields: Sequence[str]) -> None:
        for key in self._hashes if fields else ():
            self._transaction.add_in_parts("HDEL", key, fields)


class Values(Fields, ABC, Generic[T]):
    """Decoded values. `before` holds them as they were read; replace them in `after`."""

    def __init__(self, transaction: Transaction, tables: Sequence[Table], empty: T) -> None:
        super().__init__(transaction, tables)
        self._empty = empty
        self.before: dict[str, T] = {}
        self.after: dict[str, T] = {}

    @abstractmethod
    def decode(self, value: bytes) -> T: ...

    def load(self, fields: Iterable[str]) -> dict[str, T]:
        new = dict.fromkeys([one for one in fields if one not in self.before], self._empty)
        new |= {field: self.decode(value) for field, value in self.read(new).items()}
        self.before |= new
        self.after |= new
        return self.after

    def changed(self) -> dict[str, T]:
        before = self.before
        return {field: value for field, value in self.after.items() if value != before[field]}
