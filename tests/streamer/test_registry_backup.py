"""Redis loses some or all of the registry, and Kafka gives it back."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.platform import eventually
from upstander.registry import backup
from upstander.registry.backup import Sync
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError
from upstander.schemas.policy import Policy
from upstander.schemas.registry import Example
from upstander.scoring.bundles.bundle import Bundle
from upstander.streamer import cluster
from upstander.streamer.backup import open_archive
from upstander.streamer.checks import backup_status
from upstander.streamer.topics import missing_topics

RELEASED = Path(__file__).parents[1] / "formats/0.1.0/bundles"
OLD = Bundle.load(RELEASED / "trees")
LIVE, SHADOW, NEW = (Bundle.load(RELEASED / "linear").with_card(format=2, name=n) for n in "abc")
FIRST, SECOND = Policy(block=["zorblax"], text="# one"), Policy(allow=["goblin"], text="# two")


@pytest.fixture(autouse=True)
def small_files_count_as_large(monkeypatch):
    monkeypatch.setattr("upstander.registry.store._LARGE_BYTES", 1_000)
    monkeypatch.setattr("upstander.registry.backup._CHUNK_BYTES", 4_000)


@pytest.fixture
def sync(settings):
    def sync(_=None):
        with open_archive(settings) as archive:
            (done := Sync(Registry.open(settings), archive)).run(save=True)
        return done

    return sync


@pytest.fixture
def registry(settings, sync):
    registry = Registry.open(settings)
    for bundle in (OLD, LIVE, SHADOW):
        registry.publish(bundle)
    registry.promote(OLD.version)
    registry.promote(LIVE.version)
    registry.shadow(SHADOW.version)
    registry.set_thresholds(LIVE.version, {"insult": 0.3})
    registry.policies.set(FIRST)
    registry.policies.set(SECOND)
    registry.pins.add([Example(text="Nice goal!")])
    assert not sync().restored
    return registry


def stored(registry):
    """Each key's content, in a form that `load` takes."""
    redis = registry.keys.redis
    readers = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"list": lambda key: redis.lrange(key, 0, -1),
    }
    keys = set(redis.keys(registry.keys["*"])) - {registry.keys["revision"].encode()}
    assert all(redis.ttl(key) == -1 for key in keys)
    return {key: readers[redis.type(key)](key) for key in keys}


def load(registry, contents):
    """Replace the registry's keys, as a flush or a failover does."""
    redis = registry.keys.redis
    redis.delete(*redis.keys(registry.keys["*"]))
    for key, content in contents.items():
        if isinstance(content, dict):
            redis.hset(key, mapping=content)
        elif isinstance(content, list):
            redis.rpush(key, *content)
        else:
            redis.set(key, content)


def test_an_empty_registry_makes_no_topics(settings, sync):
    sync()
    assert missing_topics(settings, [settings.topic("registry")])


def test_several_processes_restore_a_flush_at_once_and_any_evicted_key(registry, sync):
    before = stored(registry)
    load(registry, {})
    with ThreadPoolExecutor(3) as pool:
        assert any([done.restored for done in pool.map(sync, range(3))])  # noqa: C419
    assert stored(registry) == before
    for key in before:
        registry.keys.redis.delete(key)
        assert (sync().restored, stored(registry)) == (True, before), key
    assert (registry.rollback(), registry.policies.rollback()) == (OLD.version, FIRST)


@pytest.mark.parametrize("loss", ["flush", "state evicted"])
def test_changes_made_before_the_restore_are_kept_on_top_of_it(registry, sync, loss):
    load(registry, {}) if loss == "flush" else registry.keys.redis.delete(registry.keys["state"])
    registry.publish(NEW)
    registry.promote(NEW.version)
    registry.policies.set(Policy())
    sync()
    state = registry.state()
    assert (state.live, state.earlier) == (NEW.version, [OLD.version, LIVE.version])
    assert (state.shadow, state.models[LIVE.version].thresholds["insult"]) == (SHADOW.version, 0.3)
    assert (registry.policies.live(), registry.policies.rollback()) == (Policy(), SECOND)


def test_a_first_model_promoted_at_boot_gives_way_to_the_restored_one(registry, sync):
    load(registry, {})
    registry.publish(NEW)
    registry.promote(NEW.version, if_none=True)
    sync()
    assert (registry.live(), registry.rollback()) == (LIVE.version, OLD.version)


def test_a_stale_replica_undoes_no_change_and_brings_back_nothing_removed(registry, sync, settings):
    stale = stored(registry)
    registry.promote(SHADOW.version)
    registry.remove(OLD.version)
    registry.policies.rollback()
    registry.pins.remove(list(registry.pins.examples()))
    sync()
    current = stored(registry)
    load(registry, stale)
    sync()
    assert stored(registry) == current
    chunks = cluster.read_topics(settings, [settings.topic("registry-files")])
    kept = {key for key, value in {chunk.key: chunk.value for chunk in chunks}.items() if value}
    assert kept and not any(OLD.version.encode() in key for key in kept)

    load(registry, stale)
    registry.set_thresholds(SHADOW.version, {"threat": None})
    sync()
    state = registry.state()
    assert (state.live, list(state.models[state.live].thresholds)) == (SHADOW.version, ["insult"])


def test_a_model_that_is_removed_during_its_restore_stays_removed(registry, sync, monkeypatch):
    restore = backup._write_content

    def remove_first(keys, name, *arguments):
        if OLD.version in name:
            registry.remove(OLD.version)
        restore(keys, name, *arguments)

    monkeypatch.setattr(backup, "_write_content", remove_first)
    load(registry, {})
    sync()
    assert not any(OLD.version.encode() in key for key in stored(registry))


def test_an_old_snapshot_that_is_written_late_undoes_nothing(registry, sync, settings):
    with open_archive(settings) as archive:
        old, _ = archive.read()
        registry.rollback()
        sync()
        archive.write(old)
    load(registry, {})
    sync()
    assert registry.live() == OLD.version


def test_what_has_no_copy_is_named_and_no_other_model_goes_live(registry, sync, settings):
    topic = settings.topic("registry-files")
    with cluster.admin(settings) as admin:
        admin.delete_topics([topic])
    eventually(lambda: missing_topics(settings, [topic]))
    load(registry, {})
    assert sync().lost[:2] == [f"the policy {SECOND.version}", f"the model {LIVE.version}"]
    with pytest.raises(UpstanderError, match=f"lost files of the model {LIVE.version}"):
        registry.fetch(registry.live())

    registry.publish(LIVE)
    registry.policies.set(SECOND)
    sync()
    load(registry, {})
    assert sync().lost == [f"the model {bundle.version}" for bundle in (SHADOW, OLD)]
    assert registry.fetch(registry.live()).version == LIVE.version


def test_the_status_tells_a_late_backup_from_a_loss(registry, sync, settings):
    assert backup_status(settings)[0] == "ok"
    registry.rollback()
    assert backup_status(settings)[0] == "note"
    registry.keys.redis.delete(registry.keys[f"bundle:{SHADOW.version}"])
    assert backup_status(settings)[0] == "fail"
    load(registry, {})
    assert "start a worker or the monitor" in backup_status(settings)[1]
