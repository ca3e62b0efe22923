import pytest
import redis
from prometheus_client import CollectorRegistry

from harness.platform import eventually
from harness.services.redis import run_redis
from upstander.registry.redis_client import open_redis
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Partition, PartitionSlice, Rewind
from upstander.streamer.monitor.checkpoint import Checkpoint
from upstander.streamer.monitor.queries import current_estimates
from upstander.streamer.monitor.recovery import EvictionRecovery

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


def evict_a_key(server):
    client = redis.from_url(server.url)
    client.set("a cache's key", "x" * 1_000_000, ex=60)
    client.config_set("maxmemory-policy", "volatile-ttl")
    client.config_set("maxmemory", client.info()["used_memory"] - 500_000)
    eventually(lambda: client.info()["evicted_keys"])
    client.config_set("maxmemory", 0)


def test_an_eviction_is_remembered_through_a_restart_and_stops_every_query(checkpoint, server):
    advance(checkpoint, 0, 10)
    assert not checkpoint.damaged()
    evict_a_key(server)
    with pytest.raises(UpstanderError, match="has evicted keys"):
        current_estimates(Settings(redis=server.url))
    checkpoint.mark_damaged()
    redis.from_url(server.url).config_resetstat()
    assert checkpoint.damaged()


def test_starting_again_voids_the_batch_under_way_and_reads_everything_again(checkpoint, server):
    advance(checkpoint, 0, 10)
    evict_a_key(server)
    with pytest.raises(redis.WatchError):
        advance(checkpoint, 10, 20, checkpoint.start_again)
    assert (checkpoint.damaged(), checkpoint.rebuilding()) == (False, True)
    with pytest.raises(Rewind) as raised:
        advance(checkpoint, 10, 20)
    assert raised.value.offsets == {FLAGS: 0}


def test_a_redis_that_keeps_evicting_is_not_rebuilt_without_pause(checkpoint, server, settings):
    recovery = EvictionRecovery(redis.from_url(server.url), settings, CollectorRegistry())
    for damaged_still in (False, True):
        checkpoint.mark_damaged()
        recovery.step()
        assert checkpoint.damaged() == damaged_still
