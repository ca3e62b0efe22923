"""What a release stored must open in every later one, and give the same results.

Release 0.1.0 wrote everything in the folder of that name: it trained or loaded the bundles, scored
`posts.jsonl` with each, and ran a worker, a monitor and the flooding agent on real Kafka and Redis.
Never regenerate or edit those files. A release that changes a format adds a folder beside them.
"""

import json
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec import to_builtins
from msgspec.json import encode
from typer.testing import CliRunner

from harness.messages import decision, monitor_messages
from harness.monitoring import MonitorState, all_that_redis_holds, open_incidents
from upstander import Moderator
from upstander.cli import build_app
from upstander.measuring.incidents.records import digest
from upstander.registry.loading import load_model
from upstander.registry.redis_client import open_redis
from upstander.registry.store import Registry
from upstander.schemas.dead_letter import DeadLetter
from upstander.schemas.decision import read_audit, read_flag
from upstander.schemas.incident import Incident
from upstander.schemas.verdict import Verdict
from upstander.scoring.bundles.bundle import ARRAYS, CARD, Bundle
from upstander.streamer.incidents import transaction
from upstander.streamer.incidents.forgetting import Erasure, erase
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.monitor import queries
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.state import migration
from upstander.streamer.state.migration import migrate

RELEASE = Path(__file__).with_name("0.1.0")
BUNDLES = RELEASE / "bundles"
CONTRACTS = {
    "verdicts": Verdict,
    "incidents": Incident,
    "dead-letters": DeadLetter,
    "forgotten": Erasure,
}


def read_json(path):
    return json.loads(path.read_bytes())


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


MESSAGES = read_json(RELEASE / "messages.json")
RESULTS = read_json(RELEASE / "results.json")
NOW = RESULTS["saved_at"] + 60


@pytest.mark.parametrize("name", ["linear", "mlp", "trees", "windows"])
def test_a_bundle_keeps_its_version_scores_flags_and_evidence(name):
    posts = read_lines(RELEASE / "posts.jsonl")
    texts, features = ([post[key] for post in posts] for key in ("text", "features"))
    decisions = Moderator.load(BUNDLES / name).judge(texts, features)
    released = read_lines(BUNDLES / name / "decisions.jsonl")
    for text, decided, expected in zip(texts, decisions, released, strict=True):
        close = {key: pytest.approx(expected[key], abs=1e-6) for key in ("score", "scores")}
        assert {key: to_builtins(decided)[key] for key in expected} == expected | close, text

    saved_again = Bundle.from_files(Bundle.load(BUNDLES / name).to_files())
    assert saved_again.version == released[0]["model"]


@pytest.mark.parametrize("topic", CONTRACTS)
def test_a_message_opens_whole(topic):
    message = MESSAGES[topic]
    opened = CONTRACTS[topic].model_validate(message).model_dump(mode="json", exclude_unset=True)
    assert opened == json.loads(json.dumps(message).replace("+00:00", "Z"))


@pytest.mark.parametrize(("topic", "read"), [("flags", read_flag), ("audits", read_audit)])
def test_a_decision_opens_whole(topic, read):
    written = json.dumps(MESSAGES[topic])
    expected = json.loads(written.replace("+00:00", "Z"))
    expected["shadow"] |= {"policy": None, "rules": []}
    opened = json.loads(encode(read(written.encode())))
    assert {key: opened[key] for key in expected} == expected


@pytest.fixture
def redis(settings, monkeypatch):
    """The released state in a real Redis, with the clocks set to a minute after it was saved."""
    monkeypatch.setattr(transaction, "time", SimpleNamespace(time=lambda: NOW))
    monkeypatch.setattr(queries, "Ledger", partial(Ledger, clock=lambda: NOW))
    redis = open_redis(settings)
    writers = {
        "string": redis.set,
        "zset": redis.zadd,
        "list": lambda key, items: redis.rpush(key, *items),
        "hash": lambda key, fields: redis.hset(key, mapping=fields),
        "bundle": lambda key, name: redis.hset(
            key, mapping={file: (BUNDLES / name / file).read_bytes() for file in (CARD, ARRAYS)}
        ),
    }
    for entry in read_lines(RELEASE / "redis.jsonl"):
        writers[entry["type"]](f"{settings.prefix}:{entry['key']}", entry["value"])
    return redis


def run_for_json(settings, *arguments):
    where = ["--redis", settings.redis.get_secret_value(), "--prefix", settings.prefix]
    result = CliRunner().invoke(build_app(), [*arguments, "--json", *where], catch_exceptions=False)
    return json.loads(result.stdout)


def assert_same_interval(interval, expected):
    """The bounds come from random draws, which a later NumPy may make differently."""
    assert interval["estimate"] == pytest.approx(expected["estimate"])
    assert interval == pytest.approx(expected, abs=0.05)


def test_the_registry_opens_whole_and_rolls_back(redis, settings):
    registry, expected = Registry.open(settings), RESULTS["registry"]
    assert registry.state().model_dump(mode="json", exclude_unset=True) == expected
    history = [change.model_dump(mode="json", exclude_unset=True) for change in registry.history()]
    assert history == RESULTS["history"]
    live = load_model(settings)
    assert (live.version, live.thresholds) == (expected["live"], {"insult": 0.3})
    registry.rollback()
    assert load_model(settings).version == Bundle.load(BUNDLES / "trees").version


def test_the_ledger_gives_the_same_estimates(redis, settings):
    summaries = run_for_json(settings, "estimates", "--unsettled")
    assert summaries.keys() == RESULTS["estimates"].keys()
    for model, expected in RESULTS["estimates"].items():
        assert summaries[model]["counts"] == expected["counts"]
        for name, figures in expected["estimates"].items():
            for figure, interval in figures.items():
                assert_same_interval(summaries[model]["estimates"][name][figure], interval)


def test_the_ledger_gives_the_same_tuned_thresholds_and_shadow_comparison(redis, settings):
    tuned = run_for_json(settings, "tune", "--false-alarm-rate", "10%")["thresholds"]
    assert tuned == pytest.approx(RESULTS["tuned"])
    models = (RESULTS["registry"][role] for role in ("live", "shadow"))
    comparison = queries.compare_shadow(settings, *models)
    assert comparison.verdicts == RESULTS["shadow"]["verdicts"]
    assert_same_interval(asdict(comparison.gain), RESULTS["shadow"]["gain"])


def test_the_ledger_counts_a_redelivered_flag_once_and_takes_a_late_verdict(redis, settings):
    migrate(redis, settings)
    late = {"post_id": MESSAGES["flags"]["post_id"], "classes": ["insult"], "at": NOW}
    ledger = Ledger(redis, settings, clock=lambda: NOW)
    ledger.record(monitor_messages(settings, flags=[MESSAGES["flags"]], verdicts=[late]))
    before = RESULTS["estimates"]["all"]["counts"]
    after = queries.current_estimates(settings, settled=False)["all"].counts
    assert (after.flags, after.verdicts) == (before["flags"], before["verdicts"] + 1)


def test_incidents_open_whole(redis, settings):
    migrate(redis, settings)
    stores = IncidentStore.of_flags(redis, settings), IncidentStore.of_flooding(redis, settings)
    incidents = [incident for store in stores for incident in open_incidents(store)]
    opened = [incident.model_dump(mode="json", exclude_unset=True) for incident in incidents]
    assert sorted(opened, key=lambda incident: incident["kind"]) == RESULTS["incidents"]


def test_an_incident_goes_on_with_its_id_its_verdicts_and_its_erasures(redis, settings):
    def flagged(name, author):
        at = RESULTS["saved_at"]
        return decision(name, at=at, created_at=1_777_630_000, author=author, target="u2")

    # p0 was overturned, p5 has a verdict that waits for its flag, and "gone" was forgotten.
    state = migrated(redis, settings)
    state.take(flags=[flagged("p4", "u1"), flagged("p5", "u1")])
    state.take(flags=[flagged(f"erased {n}", "gone") for n in range(3)])
    assert incident_of_u2(state).id == MESSAGES["incidents"]["id"]
    assert incident_of_u2(state).post_ids == ["p1", "p2", "p3", "p4"]
    assert "erased 0" not in all_that_redis_holds(settings)

    state.take(verdicts=[{"post_id": "p1", "classes": [], "at": NOW}])
    assert incident_of_u2(state).post_ids == ["p2", "p3", "p4"]


def test_verdicts_reach_flags_that_have_outlived_the_ledger(redis, settings):
    """The release kept incidents for 30 days, and the ledger for 7."""
    redis.delete(*redis.keys(f"{settings.prefix}:ledger:*"))
    state, p2 = migrated(redis, settings), "6607854368302e4a7331205e6a107a56"
    state.take(verdicts=[{"post_id": "p0", "classes": ["insult"], "at": NOW}])
    assert incident_of_u2(state).post_ids == ["p0", "p1", "p2", "p3"]
    state.take(verdicts=[{"id": p2, "classes": [], "at": NOW}])
    assert incident_of_u2(state).post_ids == ["p0", "p1", "p3"]


def test_a_migration_that_is_stopped_goes_on_and_leaves_no_old_key(redis, settings, monkeypatch):
    parts, move_part = [], migration._move_part

    def move_one_part(*arguments):
        if parts:
            raise InterruptedError
        parts.append(move_part(*arguments))

    monkeypatch.setattr(migration, "_PART_SIZE", 20)
    monkeypatch.setattr(migration, "_move_part", move_one_part)
    stops = 0
    while not redis.exists(f"{settings.prefix}:state:migrated"):
        parts.clear()
        with suppress(InterruptedError):
            migrate(redis, settings)
        stops += 1
    assert stops > 10
    kinds = (":post:", ":decision:", ":dossier:", ":lead:", ":recent", ":1:forgotten:")
    keys = b" ".join(redis.keys(f"{settings.prefix}:*")).decode()
    assert not [kind for kind in kinds if kind in keys]
    test_the_ledger_gives_the_same_tuned_thresholds_and_shadow_comparison(redis, settings)
    test_incidents_open_whole(redis, settings)


def test_forgetting_reaches_state_that_no_monitor_has_migrated(redis, settings):
    assert "crowd2" in all_that_redis_holds(settings)
    assert erase(redis, settings, {digest("crowd2"): NOW}) == 2  # a flag, and its post
    assert "crowd2" not in all_that_redis_holds(settings)


def migrated(redis, settings):
    migrate(redis, settings)
    return MonitorState(settings, clock=lambda: NOW)


def incident_of_u2(state):
    (incident,) = (one for one in open_incidents(state.store) if one.target == "u2")
    return incident
