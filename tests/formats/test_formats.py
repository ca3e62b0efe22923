"""What a release stored must open in every later one. Never rewrite 1.json: add a file beside it.

Bundles and the ledger have tests of their own, beside their code's.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from upstander.measuring.incidents.sightings import Sighting, Subject
from upstander.schemas.dead_letter import DeadLetter
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.incident import Incident
from upstander.schemas.verdict import Verdict
from upstander.scoring.registry.redis_client import open_redis
from upstander.scoring.registry.store import Registry
from upstander.streamer.incidents import round as rounds
from upstander.streamer.incidents.archive import Archive
from upstander.streamer.incidents.forgetting import Erasure

SAVED = json.loads((Path(__file__).parent / "1.json").read_text())
CONTRACTS = {
    "flags": Flag,
    "audits": Audit,
    "verdicts": Verdict,
    "incidents": Incident,
    "dead-letters": DeadLetter,
    "forgotten": Erasure,
}


@pytest.fixture
def restored(settings, monkeypatch):
    monkeypatch.setattr(rounds, "time", SimpleNamespace(time=lambda: SAVED["saved_at"] + 60))
    redis = open_redis(settings)
    writers = {str: redis.set, list: lambda key, items: redis.rpush(key, *items), dict: redis.zadd}
    for name, value in SAVED["redis"].items():
        writers[type(value)](f"{settings.prefix}:{name}", value)
    return redis


@pytest.mark.parametrize("topic", CONTRACTS)
def test_messages_open_whole(topic):
    message = SAVED["messages"][topic]
    opened = CONTRACTS[topic].model_validate(message).model_dump(mode="json", exclude_unset=True)
    assert opened == json.loads(json.dumps(message).replace("+00:00", "Z"))


def test_the_registry_opens_whole(restored, settings):
    registry = Registry(restored, settings.prefix)
    thresholds = registry.state().models[registry.live()].thresholds
    assert (thresholds["insult"], "threat" in thresholds) == (0.7, False)
    changes = [(change.by, change.action) for change in registry.history()]
    assert changes == [("day shift", action) for action in ("publish", "promote", "thresholds")]


def test_an_incident_goes_on_with_its_id_its_verdicts_and_its_erasures(restored, settings):
    def sighting(name, author):
        return Subject("u2"), Sighting(1_777_630_000, name, name, author, SAVED["saved_at"])

    archive = Archive.of_flags(restored, settings)
    archive.add([sighting("p4", "u1"), *(sighting(f"erased {n}", "gone") for n in range(3))])
    (incident,) = archive.open_incidents(10)
    assert incident.id == SAVED["messages"]["incidents"]["id"]
    assert incident.post_ids == ["p1", "p2", "p3", "p4"]
