"""The Kafka offsets that the state in Redis reflects. They are stored, and lost, with it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import cast

from redis import Redis

from upstander.schemas.settings import Settings
from upstander.streamer.batches import Partition, PartitionSlice, Rewind
from upstander.streamer.monitor.ledger import horizon, key_prefix

_STALLED_REBUILD_SECONDS = 600


class Checkpoint:
    def __init__(self, redis: Redis, settings: Settings) -> None:
        self._redis = redis
        self._offsets, self._goals, self._canary = (
            key_prefix(settings) + name for name in ("offsets", "rebuild", "canary")
        )
        self._kept = int(horizon(settings)) + _STALLED_REBUILD_SECONDS

    def offsets(self) -> dict[Partition, int]:
        return _read(self._redis, self._offsets)

    def rebuilding(self) -> bool:
        """Whether state that was lost is still being read again from Kafka."""
        return bool(_not_reached(_read(self._redis, self._goals), self.offsets()))

    @contextmanager
    def advancing(self, slices: Sequence[PartitionSlice]) -> Iterator[None]:
        """Record these slices as done, once the block has written what they hold.

        1. If Redis lacks earlier messages, raise `Rewind` to the last offsets that it has.
        2. If it is flushed or restarted during the block, record nothing: raise `WatchError`.
        """
        self._redis.set(self._canary, "", nx=True, ex=self._kept)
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

    @staticmethod
    def _write(redis: Redis, key: str, offsets: Mapping[Partition, int]) -> None:
        redis.hset(key, mapping={f"{topic}:{n}": end for (topic, n), end in offsets.items()})


def _read(redis: Redis, key: str) -> dict[Partition, int]:
    offsets = {}
    for field, offset in cast(dict[bytes, bytes], redis.hgetall(key)).items():
        topic, _, number = field.decode().rpartition(":")
        offsets[Partition(topic, int(number))] = int(offset)
    return offsets


def _not_reached(
    goals: Mapping[Partition, int], offsets: Mapping[Partition, int]
) -> dict[Partition, int]:
    return {
        partition: goal for partition, goal in goals.items() if offsets.get(partition, 0) < goal
    }
