"""The Redis URL's options, and a server that is demoted."""

import pytest

from harness.services.containers import docker_answers
from harness.services.redis import run_redis
from upstander.registry.redis_client import RedisUnavailable, open_redis, redis_errors
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError
from upstander.schemas.policy import Policy
from upstander.schemas.settings import Settings


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("redis://:secret@127.0.0.1/0?socket_timout=5", "did you mean socket_timeout?"),
        ("redis://:secret@127.0.0.1/0?ssl=true", "rediss:// turns on TLS"),
        ("redis://:secret@127.0.0.1/0?socket_timeout=soon", "not valid"),
        ("redis://:secret@127.0.0.1/db1", "not valid"),
        ("rediss://:secret@127.0.0.1?ssl_check_hostname=false", "always verified"),
        ("rediss://:secret@127.0.0.1?ssl_cert_reqs=none", "always verified"),
    ],
)
def test_a_wrong_url_gets_one_sentence_without_the_password(url, advice):
    with pytest.raises(UpstanderError) as refusal:
        open_redis(Settings(redis=url))
    assert advice in str(refusal.value) and "secret" not in str(refusal.value)


def test_host_names_are_verified_whatever_the_default_of_redis_py():
    pool = open_redis(Settings(redis="rediss://127.0.0.1/2?socket_timeout=1")).connection_pool
    wanted = {"ssl_check_hostname": True, "db": 2, "socket_timeout": 1}
    assert wanted.items() <= pool.connection_kwargs.items()


def test_any_write_to_a_demoted_server_ends_its_connection():
    with run_redis(contained=docker_answers()) as server:
        registry = Registry.open(Settings(redis=server.url))
        redis = registry.keys.redis
        redis.replicaof("127.0.0.1", server.port)  # of itself, so that it stays a replica
        for write in (
            lambda: redis.set("key", 1),
            lambda: redis.eval("return redis.call('set', KEYS[1], 1)", 1, "key"),
            lambda: redis.pipeline().set("key", 1).execute(),
            lambda: registry.policies.set(Policy()),
        ):
            redis.connection_pool.reset()
            before = redis.client_id()
            with pytest.raises(RedisUnavailable, match="failover"), redis_errors(redis):
                write()
            assert before not in {int(client["id"]) for client in redis.client_list()}
