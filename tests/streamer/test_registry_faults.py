"""Redis goes away, forgets, or holds a bad bundle."""

import json

import pytest

from harness.delivery import assert_nothing_lost, make_posts
from harness.platform import eventually
from harness.services.containers import docker_answers
from harness.services.redis import run_redis
from tests.scoring.models import small_bundle
from upstander.registry.redis_client import open_redis
from upstander.registry.store import Registry
from upstander.schemas.policy import Policy
from upstander.scoring.bundles.bundle import load_starter
from upstander.streamer.backup import open_archive


@pytest.fixture
def own_redis(platform):
    with run_redis(contained=docker_answers()) as server:
        platform.settings = platform.changed(redis=server.url, audit_rate=1)
        yield server


def promote(settings, bundle):
    registry = Registry.open(settings)
    registry.publish(bundle)
    registry.promote(bundle.version)


def backed_up(platform):
    with open_archive(platform.settings) as archive:
        return any(name.startswith("bundle:") for name in archive.read()[0].copies)


def test_redis_goes_down_and_is_flushed(platform, own_redis):
    promote(platform.settings, starter := load_starter("starter-fast"))
    registry, policy = Registry.open(platform.settings), Policy(block=["zorblax"])
    registry.set_thresholds(starter.version, {"insult": 0.3})
    registry.policies.set(policy)
    before = registry.state(), registry.history(), registry.policies.history()
    worker = platform.start("worker")

    def registry_up():
        return worker.metric("upstander_registry_up")

    assert registry_up()
    eventually(lambda: backed_up(platform))
    own_redis.runner.kill()
    eventually(lambda: not registry_up())
    platform.send(posts := make_posts(300))
    assert_nothing_lost(platform, posts)

    own_redis.start()
    eventually(registry_up)
    open_redis(platform.settings).flushall()
    eventually(lambda: worker.metric("upstander_registry_restores_total") and registry_up())
    assert (registry.state(), registry.history(), registry.policies.history()) == before

    # Now nothing runs when it happens, so the new worker must restore it in order to start.
    worker.kill()
    open_redis(platform.settings).flushall()
    platform.start("worker")
    platform.send([{"id": "blocked", "text": "hello zorblax"}])
    platform.drain()
    (flag,) = (flag for flag in platform.read("flags") if flag["post_id"] == "blocked")
    served = flag["model"], flag["thresholds"]["insult"], flag["policy"]
    assert served == (starter.version, 0.3, policy.version)


def test_the_monitor_alone_restores_the_registry(platform, own_redis):
    registry = Registry.open(platform.settings)
    platform.start("monitor")
    promote(platform.settings, bundle := small_bundle())
    eventually(lambda: backed_up(platform))
    open_redis(platform.settings).flushall()
    eventually(lambda: registry.keys.read("exists", f"bundle:{bundle.version}"))
    assert registry.fetch(registry.live()).card == bundle.card


def test_corrupt_and_newer_bundles_are_refused(platform):
    platform.settings = platform.changed(audit_rate=1)
    starter = load_starter("starter-fast")
    promote(platform.settings, starter)
    (policy := platform.folder / "policy.toml").write_text('block = ["zorblax"]')
    worker = platform.start("worker", "--policy", policy)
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
    served = {(flag["model"], flag["policy"]) for flag in platform.read("flags")}
    assert served == {(starter.version, Policy(block=["zorblax"]).version)}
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
