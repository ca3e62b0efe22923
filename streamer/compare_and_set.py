"""Changing many Redis values at once, only if nobody else has changed them since they were read."""

from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar, cast

from pydantic import TypeAdapter
from redis import Redis

T = TypeVar("T")
Command: TypeAlias = tuple[str | int, ...]

# WATCH would do the same, but takes time that grows with the square of the number of keys.
# ARGV: an `Update` for each key, without the key; then further commands, each after its length.
_COMMIT = """
for i, key in ipairs(KEYS) do
  if (redis.call('GET', key) or '') ~= ARGV[3 * i - 2] then return 0 end
end
for i, key in ipairs(KEYS) do
  if ARGV[3 * i - 1] ~= '' then redis.call('SET', key, ARGV[3 * i - 1], 'EX', ARGV[3 * i]) end
end
local at = 3 * #KEYS + 1
while at <= #ARGV do
  local length = tonumber(ARGV[at])
  redis.call(unpack(ARGV, at + 1, at + length))
  at = at + length + 1
end
return 1
"""


class Update(NamedTuple):
    key: str
    read: bytes
    new: bytes  # empty if unchanged
    seconds: int


class JsonValues(Generic[T]):
    """JSON values under one key prefix. `before` holds them as read; edit them in `after`."""

    def __init__(
        self, redis: Redis, prefix: str, codec: TypeAdapter[T], empty: T, seconds: int
    ) -> None:
        self.seconds = seconds  # how long a value lives after it is written
        self._redis, self._prefix, self._codec, self._empty = redis, prefix, codec, empty
        self._stored: dict[str, bytes] = {}
        self.before: dict[str, T] = {}
        self.after: dict[str, T] = {}

    def load(self, names: Iterable[str]) -> dict[str, T]:
        if new := [name for name in dict.fromkeys(names) if name not in self._stored]:
            values = self._redis.mget([self._prefix + name for name in new])
            for name, value in zip(new, cast(list[bytes | None], values), strict=True):
                self._stored[name] = value or b""
                parsed = self._codec.validate_json(value) if value else self._empty
                self.before[name] = self.after[name] = parsed
        return self.after

    def changed(self) -> list[str]:
        return [name for name, parsed in self.after.items() if parsed != self.before[name]]

    def updates(self) -> list[Update]:
        """One for each loaded key, changed or not."""
        new = {name: self._codec.dump_json(self.after[name]) for name in self.changed()}
        return [
            Update(self._prefix + name, old, new.get(name, b""), self.seconds)
            for name, old in self._stored.items()
        ]


def commit(redis: Redis, updates: Sequence[Update], also: Iterable[Command]) -> bool:
    """Apply the updates and commands atomically. Return False if any value changed meanwhile."""
    arguments: list[bytes | str | int] = [value for one in updates for value in one[1:]]
    for command in also:
        arguments += (len(command), *command)
    return bool(redis.eval(_COMMIT, len(updates), *(one.key for one in updates), *arguments))
