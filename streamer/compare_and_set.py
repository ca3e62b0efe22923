"""Changing many Redis values at once, only if nobody else has changed them since they were read."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeAlias, TypeVar, cast

from pydantic import TypeAdapter
from redis import Redis

T = TypeVar("T")
Command: TypeAlias = tuple[str | int, ...]

# WATCH would do the same, but takes time that grows with the square of the number of keys.
# ARGV: the seconds to live; for each key, its value as read and its new one ('' for none);
# then further commands, each after its length.
_COMMIT = """
for i, key in ipairs(KEYS) do
  if (redis.call('GET', key) or '') ~= ARGV[2 * i] then return 0 end
end
for i, key in ipairs(KEYS) do
  if ARGV[2 * i + 1] ~= '' then redis.call('SET', key, ARGV[2 * i + 1], 'EX', ARGV[1]) end
end
local at = 2 * #KEYS + 2
while at <= #ARGV do
  local length = tonumber(ARGV[at])
  redis.call(unpack(ARGV, at + 1, at + length))
  at = at + length + 1
end
return 1
"""


class JsonValues(Generic[T]):
    """JSON values under one key prefix. `before` holds them as read; edit them in `after`."""

    def __init__(self, redis: Redis, prefix: str, codec: TypeAdapter[T], empty: T) -> None:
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

    def updates(self) -> list[tuple[str, bytes, bytes]]:
        """Each loaded key, with its bytes as read and its new bytes, empty if unchanged."""
        new = {name: self._codec.dump_json(self.after[name]) for name in self.changed()}
        return [
            (self._prefix + name, old, new.get(name, b"")) for name, old in self._stored.items()
        ]


def commit(
    redis: Redis, updates: Sequence[tuple[str, bytes, bytes]], seconds: int, also: Iterable[Command]
) -> bool:
    """Apply the updates and commands atomically. Return False if any value changed meanwhile."""
    arguments: list[bytes | str | int] = [seconds]
    arguments += (value for _, old, new in updates for value in (old, new))
    for command in also:
        arguments += (len(command), *command)
    return bool(redis.eval(_COMMIT, len(updates), *(key for key, _, _ in updates), *arguments))
