"""Redis goes away, forgets, or holds a bad bundle."""

import json

import pytest

from harness.delivery import assert_nothing_lost, make_posts
from harness.platform import eventually
from harness.services.containers import docker_answers
from harness.services.redis import run_redis
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.registry.redis_client import open_redis
from upstander.scoring.registry.store import Registry


@pytest.fixture
def own_redis(platform):
    with run_redis(contained=docker_answers()) as server:
        platform.settings = platform.changed(redis=server.url, audit_rate=1)
        yield server


def promote(settings, bundle):
    registry = Registry.open(settings)
    registry.publish(bundle)
    registry.promote(bundle.version)


def test_redis_goes_down_and_is_flushed(platform, own_redis):
    promote(platform.settings, load_starter("starter-fast"))
    worker = platform.start("worker")

    def registry_up():
        return worker.metric("upstander_registry_up")

    assert registry_up()
    own_redis.runner.kill()
    eventually(lambda: not registry_up())
    platform.send(posts := make_posts(300))
    assert_nothing_lost(platform, posts)

    own_redis.start()
    eventually(registry_up)
    open_redis(platform.settings).flushall()
    eventually(lambda: not registry_up())
    platform.send(later := make_posts(300, "later"))
    assert_nothing_lost(platform, posts + later)


def test_corrupt_and_newer_bundles_are_refused(platform):
    platform.settings = platform.changed(audit_rate=1)
    starter = load_starter("starter-fast")
    promote(platform.settings, starter)
    worker = platform.start("worker")
    redis, keys = open_redis(platform.settings), f"{platform.settings.prefix}:registry"
    files = starter.to_files()
    (card,) = (name for name in files if name.endswith(".json"))
    (arrays,) = files.keys() - {card}
    damaged = {
        "corrupt": files | {arrays: files[arrays][:-4] + b"\x01\x02\x03\x04"},
        "newer": files | {card: json.dumps(json.loads(files[card]) | {"format": 99})},
    }
    for version, content in damaged.items():
        state = Registry.open(platform.settings).state()
        state.models[version], state.live = state.models[starter.version], version
        redis.hset(f"{keys}:bundle:{version}", mapping=content)
        redis.set(f"{keys}:state", state.model_dump_json())
        eventually(lambda: f"Refused the model {version}" in worker.log())  # noqa: B023

    platform.send(posts := make_posts(300))
    assert_nothing_lost(platform, posts)
    assert {flag["model"] for flag in platform.read("flags")} == {starter.version}
    assert worker.metric("upstander_refused_bundles_total") >= 2


def test_worker_without_its_registry_never_falls_back_to_the_starter(platform, own_redis):
    platform.send(posts := make_posts(30))
    empty = platform.run("worker")
    own_redis.runner.kill()
    unreachable = platform.run("worker")

    assert (empty.returncode, unreachable.returncode) == (1, 1)
    assert empty.stderr.startswith("The registry has no live model")
    assert unreachable.stderr.startswith("Can't reach Redis")
    assert platform.backlog() == len(posts)
