"""What a release stored must open in every later one, and give the same results.

Release 0.1.0 wrote everything in the folder of that name: it trained or loaded the bundles, scored
`posts.jsonl` with each, and ran a worker, a monitor and the flooding agent on real Kafka and Redis.
Never regenerate or edit those files. A release that changes a format adds a folder beside them.
"""

import json
import time
from dataclasses import asdict
from pathlib import Path

import pytest
from msgspec import to_builtins
from msgspec.json import encode
from typer.testing import CliRunner

from harness.cases import fill
from harness.dumps import read_lines
from harness.messages import decision
from harness.monitoring import MonitorState, all_that_is_stored, open_incidents
from upstander import Moderator
from upstander.cases.detectors import Detector
from upstander.cases.erasure import finish_erasing
from upstander.cases.error_rates import compare_shadow, current_estimates
from upstander.cases.redis_import import move_state
from upstander.cli import build_app
from upstander.registry.loading import load_model
from upstander.registry.redis_client import open_redis
from upstander.registry.store import Registry
from upstander.schemas.decision import read_audit, read_flag
from upstander.schemas.digests import digest
from upstander.schemas.messages import DeadLetter, Erasure, Incident, Verdict
from upstander.scoring.bundles.bundle import ARRAYS, CARD, Bundle
from upstander.streamer.store.ingest import open_figures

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
    """The released state in a real Redis, with the clock set to a minute after it was saved."""
    monkeypatch.setattr(time, "time", lambda: NOW)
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
    where += ["--broker", settings.broker[0]]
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
    with open_figures(settings) as database:
        comparison = compare_shadow(database, *models)
    assert comparison.verdicts == RESULTS["shadow"]["verdicts"]
    assert_same_interval(asdict(comparison.gain), RESULTS["shadow"]["gain"])


def test_a_redelivered_flag_counts_once_and_a_late_verdict_counts(redis, store):
    late = {"post_id": MESSAGES["flags"]["post_id"], "classes": ["insult"], "at": NOW}
    imported(redis, store).take(flags=[MESSAGES["flags"]], verdicts=[late])
    before = RESULTS["estimates"]["all"]["counts"]
    after = current_estimates(store, settled=False)["all"].counts
    assert (after.flags, after.verdicts) == (before["flags"], before["verdicts"] + 1)


def test_incidents_open_whole(redis, store):
    imported(redis, store)
    incidents = open_incidents(store)
    opened = [incident.model_dump(mode="json", exclude={"sources"}) for incident in incidents]
    assert sorted(opened, key=lambda incident: incident["kind"]) == RESULTS["incidents"]


def test_an_incident_goes_on_with_its_id_its_verdicts_and_its_erasures(redis, store):
    def flagged(name, author):
        at = RESULTS["saved_at"]
        return decision(name, at=at, created_at=1_777_630_000, author=author, target="u2")

    # p0 was overturned, p5 has a verdict that waits for its flag, and "gone" was forgotten.
    state = imported(redis, store)
    state.take(flags=[flagged("p4", "u1"), flagged("p5", "u1")])
    state.take(flags=[flagged(f"erased {n}", "gone") for n in range(3)])
    assert incident_of_u2(state).id == MESSAGES["incidents"]["id"]
    assert incident_of_u2(state).post_ids == ["p1", "p2", "p3", "p4"]
    assert "erased 0" not in all_that_is_stored(store)

    state.take(verdicts=[{"post_id": "p1", "classes": [], "at": NOW}])
    assert incident_of_u2(state).post_ids == ["p2", "p3", "p4"]


def test_verdicts_reach_flags_that_have_outlived_the_ledger(redis, settings, store):
    """The release kept incidents for 30 days, and the ledger for 7."""
    redis.delete(*redis.keys(f"{settings.prefix}:ledger:*"))
    state, p2 = imported(redis, store), "6607854368302e4a7331205e6a107a56"
    state.take(verdicts=[{"post_id": "p0", "classes": ["insult"], "at": NOW}])
    assert incident_of_u2(state).post_ids == ["p0", "p1", "p2", "p3"]
    state.take(verdicts=[{"id": p2, "classes": [], "at": NOW}])
    assert incident_of_u2(state).post_ids == ["p0", "p1", "p3"]


def test_someone_who_is_forgotten_before_the_import_is_left_out_of_it(redis, store):
    fill(store, forgotten=[{"digest": digest("crowd2"), "at": NOW}])
    finish_erasing(store)
    imported(redis, store)
    assert ["crowd1" in (stored := all_that_is_stored(store)), "crowd2" in stored] == [True, False]


def imported(redis, database):
    for name in ("flags", "flooding"):
        move_state(database, redis, Detector(database, name))
    prefix = database.settings.prefix
    assert redis.keys(f"{prefix}:ledger:*") + redis.keys(f"{prefix}:incidents:*") == []
    return MonitorState(database)


def incident_of_u2(state):
    (incident,) = (
        incident for incident in open_incidents(state.database) if incident.target == "u2"
    )
    return incident
