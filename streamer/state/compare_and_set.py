"""Changing many fields in Redis at once, only if nobody has changed them since they were read."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias, cast

from msgspec import json
from redis import Redis

Command: TypeAlias = tuple[str | float, ...]  # in Lua, a number is a float

MAX_FIELDS = 2_000  # of one command in a script, where Lua allows 8,000 arguments

# For each hash, those of these space-separated fields that it has, each followed by its value.
_FIND = f"""
local function find(hashes, names)
  local fields, found = {{}}, {{}}
  for field in string.gmatch(names, '[^ ]+') do fields[#fields + 1] = field end
  for place, hash in ipairs(hashes) do
    local own = {{}}
    for start = 1, redis.call('EXISTS', hash) * #fields, {MAX_FIELDS} do
      local stop = math.min(start + {MAX_FIELDS} - 1, #fields)
      for i, value in ipairs(redis.call('HMGET', hash, unpack(fields, start, stop))) do
        if value then
          own[#own + 1] = fields[start + i - 1]
          own[#own + 1] = value
        end
      end
    end
    found[place] = own
  end
  return found
end
"""
_READ = _FIND + "return find(KEYS, ARGV[1])"
# WATCH would do the same, but only for whole hashes, which every monitor writes to.
# The client pays for each argument, so there are few: the plan as JSON, the values to write end to
# end, and all that each read found.
_COMMIT = f"""{_FIND}
local reads, writes, commands = unpack(cjson.decode(ARGV[1]))
for number, read in ipairs(reads) do
  local found = find(read[1], read[2])
  for place, own in ipairs(found) do found[place] = table.concat(own) end
  if table.concat(found, ' ') ~= ARGV[2 + number] then return 0 end
end
local values, at = ARGV[2], 0
for _, write in ipairs(writes) do
  local hash, fields, lengths = unpack(write)
  local row = {{}}
  for i, length in ipairs(lengths) do
    row[2 * i - 1], row[2 * i] = fields[i], string.sub(values, at + 1, at + length)
    at = at + length
  end
  redis.call('HSET', hash, unpack(row))
end
for _, command in ipairs(commands) do redis.call(unpack(command)) end
return 1
"""


class Transaction:
    """Read; then write, or add to `commands`, which run after the writes; and commit."""

    def __init__(self, redis: Redis) -> None:
        self.redis = redis
        self.commands: list[Command] = []
        self._reads: list[tuple[Sequence[str], str]] = []
        self._found: list[bytes] = []
        self._writes: list[tuple[str, list[str], list[int]]] = []
        self._values: list[bytes] = []

    def read(self, hashes: Sequence[str], fields: Collection[str]) -> list[dict[str, bytes]]:
        """What each hash has of these fields, which hold no spaces."""
        names = " ".join(fields)
        found = cast(list[list[bytes]], self.redis.eval(_READ, len(hashes), *hashes, names))
        self._reads.append((hashes, names))
        self._found.append(b" ".join(map(b"".join, found)))
        return [dict(zip(map(bytes.decode, own[::2]), own[1::2], strict=True)) for own in found]

    def write(self, key: str, values: Mapping[str, bytes]) -> None:
        fields, lengths = list(values), list(map(len, values.values()))
        for start in range(0, len(fields), MAX_FIELDS):
            part = slice(start, start + MAX_FIELDS)
            self._writes.append((key, fields[part], lengths[part]))
        self._values += values.values()

    def add_in_parts(self, command: str, key: str, arguments: Sequence[str]) -> None:
        for start in range(0, len(arguments), MAX_FIELDS):
            self.commands.append((command, key, *arguments[start : start + MAX_FIELDS]))

    def commit(self) -> bool:
        """Do it all atomically. Return False if anything that was read has changed."""
        plan = json.encode((self._reads, self._writes, self.commands))
        values = b"".join(self._values)
        return bool(self.redis.eval(_COMMIT, 0, plan, values, *self._found))
