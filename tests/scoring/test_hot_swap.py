"""A `Moderator` with no named model follows the registry, in a real Redis."""

import gc
import logging
import multiprocessing
import threading

import pytest

from harness.platform import eventually
from harness.services.containers import docker_answers
from harness.services.redis import run_redis
from tests.scoring.models import small_bundle
from upstander import Moderator
from upstander.schemas.settings import load_settings
from upstander.scoring.registry.store import Registry

FIRST, SECOND = (small_bundle(name=name) for name in ("first", "second"))


@pytest.fixture
def server(monkeypatch):
    with run_redis(contained=docker_answers()) as server:
        monkeypatch.setenv("UPSTANDER_REDIS", server.url)
        yield server


@pytest.fixture
def registry(server):
    registry = Registry.open(load_settings())
    for bundle in (FIRST, SECOND):
        registry.publish(bundle)
        registry.promote(bundle.version)
    return registry


def load_with_its_threads(*name):
    before = set(threading.enumerate())
    moderator = Moderator.load(*name)
    return moderator, set(threading.enumerate()) - before


def test_it_follows_a_rollback_and_a_threshold_and_logs_each_change_once(registry, caplog):
    caplog.set_level(logging.INFO, "upstander")
    moderator = Moderator.load()
    assert moderator.version == SECOND.version
    registry.rollback()
    eventually(lambda: moderator.judge(["hello"])[0].model == FIRST.version)
    assert not moderator.judge(["hello"])[0].flagged
    registry.set_thresholds(FIRST.version, {"abusive": 0})
    eventually(lambda: moderator.judge(["hello"])[0].flagged)
    eventually(lambda: "{'abusive': 0.0}" in caplog.text)
    assert caplog.text.count("Serving") == 2


def test_a_named_model_starts_no_thread_and_never_changes(registry):
    named, threads = load_with_its_threads(SECOND.version)
    following = Moderator.load()
    registry.rollback()
    eventually(lambda: following.version == FIRST.version)
    assert (named.version, threads) == (SECOND.version, set())


def test_one_call_uses_one_model_though_it_is_swapped_meanwhile(registry):
    moderator = Moderator.load()

    def posts():
        yield from ["hello"] * 5_000  # more than one batch
        registry.rollback()
        eventually(lambda: moderator.version == FIRST.version)
        yield from ["hello"] * 5_000

    assert {decision.model for decision in moderator.judge(posts())} == {SECOND.version}


def test_it_keeps_its_model_through_an_outage_and_then_follows_again(registry, server, caplog):
    moderator = Moderator.load()
    server.runner.kill()
    eventually(lambda: f"Carrying on with {SECOND.version}" in caplog.text)
    assert moderator.judge(["hello"])[0].model == SECOND.version
    server.start()
    Registry.open(load_settings()).rollback()
    eventually(lambda: moderator.version == FIRST.version)


def test_closing_it_ends_its_thread_and_keeps_its_model(registry):
    moderator, (thread,) = load_with_its_threads()
    moderator.close()
    eventually(lambda: not thread.is_alive())
    registry.rollback()
    assert moderator.judge(["hello"])[0].model == SECOND.version


def test_dropping_it_ends_its_thread(registry):
    moderator, (thread,) = load_with_its_threads()
    registry.rollback()
    eventually(lambda watched=moderator: watched.version == FIRST.version)  # so it has polled
    del moderator
    gc.collect()
    eventually(lambda: not thread.is_alive())


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_process_follows_too(registry):
    moderator = Moderator.load()

    def roll_back_and_wait():
        assert moderator.version == SECOND.version
        registry.rollback()
        eventually(lambda: moderator.version == FIRST.version, timeout=30)

    child = multiprocessing.get_context("fork").Process(target=roll_back_and_wait)
    child.start()
    child.join()
    assert child.exitcode == 0
