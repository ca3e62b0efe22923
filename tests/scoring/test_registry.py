from concurrent.futures import ThreadPoolExecutor

import pytest

from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.bundle import ARRAYS
from upstander.scoring.bundles.starters import load_starter
from upstander.scoring.registry.loading import load_model
from upstander.scoring.registry.redis_client import open_redis
from upstander.scoring.registry.store import Registry


@pytest.fixture(scope="module")
def bundles():
    starter = load_starter("starter-fast")
    return [starter.with_card(name=name) for name in "abc"]


@pytest.fixture
def registry(settings, bundles):
    registry = Registry.open(settings, by="night shift")
    for bundle in bundles:
        registry.publish(bundle)
    return registry


def test_publishing_makes_nothing_live(registry, bundles):
    assert list(registry.state().models) == [bundle.version for bundle in bundles]
    assert registry.fetch(bundles[1].version).card == bundles[1].card
    with pytest.raises(UpstanderError, match="no live model"):
        registry.live()


def test_rollback_walks_back_through_what_was_live(registry, bundles):
    a, b, c = (bundle.version for bundle in bundles)
    for version in (a, b, b, c):
        registry.promote(version)
    assert [registry.rollback(), registry.rollback()] == [b, a]
    with pytest.raises(UpstanderError, match="No model was live before"):
        registry.rollback()
    assert registry.live() == a


def test_a_damaged_bundle_is_never_made_live_and_publishing_repairs_it(registry, bundles, settings):
    a, b, c = (bundle.version for bundle in bundles)
    registry.promote(a)
    registry.promote(b)
    redis, key = open_redis(settings), f"{settings.prefix}:registry:bundle:"
    redis.hset(key + a, ARRAYS, bundles[0].to_files()[ARRAYS][:-1] + b"\x55")
    redis.copy(key + b, key + c, replace=True)
    before = registry.state(), registry.history()
    for change in (registry.rollback, lambda: registry.promote(c), lambda: registry.shadow(a)):
        with pytest.raises(UpstanderError, match=r"digest|another model"):
            change()
    assert (registry.state(), registry.history()) == before
    registry.publish(bundles[0])
    assert registry.rollback() == a


def test_changes_at_the_same_time_are_all_kept(registry, bundles):
    version, classes = bundles[0].version, bundles[0].card.classes

    def change(name):
        for step in range(1, 21):
            registry.set_thresholds(version, {name: step / 100})

    with ThreadPoolExecutor(len(classes)) as pool:
        list(pool.map(change, classes))
    assert registry.state().models[version].thresholds == dict.fromkeys(classes, 0.2)
    assert len(registry.history()) == len(bundles) + 20 * len(classes)


def test_thresholds_in_force_reach_offline_scoring_and_the_history(registry, bundles, settings):
    bundle = bundles[0]
    registry.promote(bundle.version)
    registry.set_thresholds(bundle.version, {"insult": None, "profanity": 0.5})
    registry.publish(bundle)

    in_force = load_model(settings).thresholds
    assert (in_force.get("insult"), in_force["profanity"]) == (None, 0.5)
    change = registry.history()[-2]
    assert (change.by, change.action, change.model) == ("night shift", "thresholds", bundle.version)
    assert (
        change.detail == f"insult {bundle.card.thresholds['insult']} to off, profanity off to 0.5"
    )


@pytest.mark.parametrize("change", [{"insults": 0.5}, {"insult": 80}, {"insult": float("nan")}])
def test_a_wrong_threshold_is_refused(registry, bundles, change):
    with pytest.raises(UpstanderError, match="insult"):
        registry.set_thresholds(bundles[0].version, change)


def test_only_a_model_that_is_not_served_can_be_removed(registry, bundles):
    a, b, c = (bundle.version for bundle in bundles)
    for version in (a, b, c):
        registry.promote(version)
    with pytest.raises(UpstanderError, match="being served"):
        registry.remove(c)
    registry.remove(b)
    assert registry.rollback() == a


def test_state_from_a_newer_release_is_left_alone(registry, bundles, settings):
    redis, key = open_redis(settings), f"{settings.prefix}:registry:state"
    redis.set(key, '{"format": 2}')
    with pytest.raises(UpstanderError, match="newer release"):
        registry.publish(bundles[0])
    assert redis.get(key) == b'{"format": 2}'
