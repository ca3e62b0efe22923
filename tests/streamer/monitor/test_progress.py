import pytest
import redis

from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import open_redis
from upstander.streamer.batches import Partition, Rewind, Slice
from upstander.streamer.monitor.progress import Progress
from upstander.streamer.services.redis import run_redis

FLAGS = Partition("flags", 0)


@pytest.fixture
def server():
    with run_redis() as server:
        yield server


@pytest.fixture
def progress(server, settings):
    return Progress(open_redis(Settings(redis=server.url)), settings)


def advance(progress, start, end, meanwhile=lambda: None):
    with progress.advancing([Slice(FLAGS, start, end, [])]):
        meanwhile()


def test_a_gap_is_read_again_and_counts_as_a_rebuild_until_it_is_closed(progress):
    advance(progress, 0, 10)
    with pytest.raises(Rewind) as raised:
        advance(progress, 30, 40)
    assert raised.value.offsets == {FLAGS: 10}
    advance(progress, 10, 20)
    assert progress.rebuilding()
    advance(progress, 20, 40)
    assert not progress.rebuilding()


def test_a_batch_is_not_recorded_if_redis_was_flushed_under_it(progress, server):
    with pytest.raises(redis.WatchError):
        advance(progress, 0, 10, redis.from_url(server.url).flushall)
    assert progress.offsets() == {}


def test_a_batch_is_not_recorded_if_redis_restarted_under_it(progress, server):
    with pytest.raises(redis.RedisError):
        advance(progress, 0, 10, lambda: (server.runner.kill(), server.start()))
    assert progress.offsets() == {}
