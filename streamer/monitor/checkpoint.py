"""The Kafka offsets that the state in Redis reflects. They are stored, and lost, with it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from secrets import token_hex
from typing import cast

from redis import Redis

from upstander.schemas.settings import Settings
from upstander.streamer.batches import Partition, PartitionSlice, Rewind
from upstander.streamer.monitor.evictions import evicted_keys
from upstander.streamer.state.histories import history_table
from upstander.streamer.state.keys import GENERATION, horizon, ledger_prefix

_STALLED_REBUILD_SECONDS = 600
# A field beside the offsets: Redis's count of evictions when this generation of the ledger began.
_EVICTED = "evicted"
_DAMAGED = -1  # in place of that count, so that a restart of Redis, which resets it, hides no loss


class Checkpoint:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis, self._settings = redis, settings
        self._offsets, self._goals, self._canary = (
            ledger_prefix(settings) + name for name in ("offsets", "rebuild", "canary")
        )
        self._kept = int(horizon(settings)) + _STALLED_REBUILD_SECONDS

    def offsets(self) -> dict[Partition, int]:
        return _read(self._redis, self._offsets)

    def rebuilding(self) -> bool:
        """Whether state that was lost is still being read again from Kafka."""
        return bool(_not_reached(_read(self._redis, self._goals), self.offsets()))

    def damaged(self) -> bool:
        """Whether Redis has evicted any key since this generation of the ledger began."""
        known = int(cast(bytes | None, self._redis.hget(self._offsets, _EVICTED)) or 0)
        return known == _DAMAGED or evicted_keys(self._redis) not in (0, known)

    def mark_damaged(self) -> None:
        with self._redis.pipeline() as together:
            together.hset(self._offsets, _EVICTED, str(_DAMAGED))
            together.expire(self._offsets, self._kept)
            together.execute()

    def start_again(self) -> None:
        """Replace a damaged ledger with an empty generation, which every monitor will refill.

        Reading the messages again would not mend the old one: a decision that it still holds adds
        nothing to sums that it has lost, and one that it has lost is added twice.
        """
        self._delete_damaged()
        offsets = self.offsets()
        goals = offsets | _not_reached(_read(self._redis, self._goals), offsets)
        evicted = evicted_keys(self._redis)
        with self._redis.pipeline() as together:
            together.set(self._canary, "", ex=self._kept)  # no batch under way may be recorded
            together.delete(self._offsets)
            together.hset(self._offsets, mapping={GENERATION: token_hex(3), _EVICTED: evicted})
            together.expire(self._offsets, self._kept)
            if goals:
                self._write(together, self._goals, goals)
                together.expire(self._goals, _STALLED_REBUILD_SECONDS)
            together.execute()

    def check_writable(self) -> None:
        """Raise Redis's error if it is full, or a replica: both still answer reads."""
        self._redis.set(self._canary, "", nx=True, ex=self._kept)

    @contextmanager
    def advancing(self, slices: Sequence[PartitionSlice]) -> Iterator[None]:
        """Record these slices as done, once the block has written what they hold.

        1. If Redis lacks earlier messages, raise `Rewind` to the last offsets that it has.
        2. If it is flushed or restarted during the block, record nothing: raise `WatchError`.
        """
        self.check_writable()
        with self._redis.pipeline() as guarded:
            guarded.watch(self._canary)  # type: ignore[no-untyped-call]
            offsets, goals = _read(guarded, self._offsets), _read(guarded, self._goals)
            if lost := _not_reached({one.partition: one.start for one in slices}, offsets):
                self._write(self._redis, self._goals, lost | _not_reached(goals, lost))
                self._redis.expire(self._goals, _STALLED_REBUILD_SECONDS)
                raise Rewind({partition: offsets.get(partition, 0) for partition in lost})
            yield
            ends = {one.partition: one.end for one in slices}
            if moved := {at: end for at, end in ends.items() if end != offsets.get(at, 0)}:
                guarded.multi()
                self._write(guarded, self._offsets, moved)
                guarded.expire(self._offsets, self._kept)
                if moved.keys() & _not_reached(goals, ends):
                    guarded.expire(self._goals, _STALLED_REBUILD_SECONDS)
                guarded.execute()

    def _delete_damaged(self) -> None:
        """Make room. It stops as soon as another monitor has begun the next generation."""
        spared = (self._offsets, self._goals, self._canary, history_table(self._settings).name)
        keys = self._redis.scan_iter(f"{self._settings.prefix}:ledger:*", 1_000)
        damaged = (key for key in keys if not key.decode().startswith(spared))
        while (some := list(islice(damaged, 1_000))) and self.damaged():
            self._redis.unlink(*some)

    @staticmethod
    def _write(redis: Redis, key: str, offsets: Mapping[Partition, int]) -> None:
        redis.hset(key, mapping={f"{topic}:{n}": end for (topic, n), end in offsets.items()})


def _read(redis: Redis, key: str) -> dict[Partition, int]:
    offsets = {}
    for field, offset in cast(dict[bytes, bytes], redis.hgetall(key)).items():
        topic, _, number = field.decode().rpartition(":")
        if topic:
            offsets[Partition(topic, int(number))] = int(offset)
    return offsets


def _not_reached(
    goals: Mapping[Partition, int], offsets: Mapping[Partition, int]
) -> dict[Partition, int]:
    return {
        partition: goal for partition, goal in goals.items() if offsets.get(partition, 0) < goal
    }
