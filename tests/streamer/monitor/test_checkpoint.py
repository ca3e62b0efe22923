import pytest
import redis

from harness.services.redis import run_redis
from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import open_redis
from upstander.streamer.batches import Partition, PartitionSlice, Rewind
from upstander.streamer.monitor.checkpoint import Checkpoint

FLAGS = Partition("flags", 0)


@pytest.fixture
def server():
    with run_redis() as server:
        yield server


@pytest.fixture
def checkpoint(server, settings):
    return Checkpoint(open_redis(Settings(redis=server.url)), settings)


def advance(checkpoint, start, end, meanwhile=lambda: None):
    with checkpoint.advancing([PartitionSlice(FLAGS, start, end, [])]):
        meanwhile()


def test_a_gap_is_read_again_and_counts_as_a_rebuild_until_it_is_closed(checkpoint):
    advance(checkpoint, 0, 10)
    with pytest.raises(Rewind) as raised:
        advance(checkpoint, 30, 40)
    assert raised.value.offsets == {FLAGS: 10}
    advance(checkpoint, 10, 20)
    assert checkpoint.rebuilding()
    advance(checkpoint, 20, 40)
    assert not checkpoint.rebuilding()


def test_a_batch_is_not_recorded_if_redis_was_flushed_under_it(checkpoint, server):
    with pytest.raises(redis.WatchError):
        advance(checkpoint, 0, 10, redis.from_url(server.url).flushall)
    assert checkpoint.offsets() == {}


def test_a_batch_is_not_recorded_if_redis_restarted_under_it(checkpoint, server):
    with pytest.raises(redis.RedisError):
        advance(checkpoint, 0, 10, lambda: (server.runner.kill(), server.start()))
    assert checkpoint.offsets() == {}
