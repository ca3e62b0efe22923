"""Incidents on real Kafka."""

import json
import time
from contextlib import contextmanager

import pytest

from harness.delivery import CRUEL, DESPAIRING, KIND, start_worker
from harness.messages import call_for_help, decision
from harness.monitoring import MonitorState, all_that_is_stored, open_incidents
from harness.platform import eventually
from harness.posts import posts_of
from upstander.cases.store import open_database
from upstander.measuring.incidents.tracker import IncidentFinder
from upstander.registry.loading import load_model
from upstander.schemas.messages import Incident
from upstander.schemas.policy import Policy
from upstander.schemas.post import Post
from upstander.scoring.feeds.parts import read_post
from upstander.streamer.monitor.flooding import flooding_topics
from upstander.streamer.store.forgetting import forget

START = 1_777_593_600  # the start of a day


def post(name, seconds, author, target, text=CRUEL[0]):
    return {
        "id": name,
        "text": text,
        "author": author,
        "target": target,
        "created_at": START + seconds,
    }


EPISODES = [
    *(post(f"r{n}", n * 600, "bully-anna", "victim-ben") for n in range(8)),
    *(post(f"p{n}", n * 400 + 1, f"crowd-{n}", "victim-cleo") for n in range(12)),
    *(post(f"a{n}", n * 800 + 2, "None", "victim-dev") for n in range(6)),
    *(post(f"m{n}", n * 600 + 3, *["rival-x", "rival-y"][:: (-1) ** n]) for n in range(8)),
    *(post(f"k{n}", n * 100 + 4, f"friend-{n}", "victim-ben", KIND[0]) for n in range(40)),
]
EPISODES.sort(key=lambda post: post["created_at"])


def open_by_id(incidents):
    timeless = (
        incident.model_dump(exclude={"sources", "opened_at", "updated_at"})
        for incident in incidents
    )
    return {incident["id"]: incident for incident in timeless if incident["status"] == "open"}


def offline(posts, settings, **options):
    finder = IncidentFinder(settings, **options)
    judged = load_model(settings, "starter-fast").judge(posts_of(post["text"] for post in posts))
    finder.add([read_post(post) for post in posts], judged)
    return open_by_id(finder.incidents())


def announced(platform):
    platform.drain()
    platform.drain_monitor()
    messages = sorted(
        map(Incident.model_validate, platform.read("incidents")),
        key=lambda incident: incident.updated_at,
    )
    return open_by_id({incident.id: incident for incident in messages}.values())


@contextmanager
def rebuilt(platform):
    """A monitor on a new database, once it has found the incidents again."""
    settings = platform.changed(database=f"sqlite:///{platform.folder}/new.sqlite")
    sent = len(platform.read("incidents"))
    platform.start("monitor", database=settings.database)
    with open_database(settings) as database:
        eventually(lambda: len(platform.read("incidents")) > sent)
        yield database


@pytest.fixture
def running(platform):
    start_worker(platform)
    return platform


def test_killing_the_monitor_mid_episode_gives_the_same_incidents(running):
    expected = offline(EPISODES, running.settings)
    assert sorted((incident["kind"], incident["mutual"]) for incident in expected.values()) == [
        ("anonymous_burst", False),
        ("pile_on", False),
        ("repeated_harassment", False),
        ("repeated_harassment", True),
        ("repeated_harassment", True),
    ]
    half = len(EPISODES) // 2
    monitor = running.start("monitor", session_timeout_seconds=3)
    running.send(EPISODES[:half])
    assert announced(running)
    running.send(EPISODES[half : half + 10])
    monitor.kill()

    running.start("monitor", wait=False)
    running.start("monitor")
    running.send(EPISODES[:half:-1] + EPISODES[:5])
    assert announced(running) == expected

    with rebuilt(running) as database:
        eventually(lambda: open_by_id(open_incidents(database)) == expected)
    assert announced(running) == expected


def test_overturned_flags_leave_whenever_the_verdict_comes(running):
    verdicts = running.settings.topic("verdicts")
    monitor = running.start("monitor")
    running.send([{"post_id": "r0", "classes": []}], verdicts)
    assert announced(running) == {}
    running.send(EPISODES)
    announced(running)
    (flag,) = (flag for flag in running.read("flags") if flag["post_id"] == "p3")
    running.send(
        [{"id": flag["id"], "classes": []}, {"post_id": "p4", "classes": ["insult"]}], verdicts
    )

    not_overturned = [post for post in EPISODES if post["id"] not in ("r0", "p3")]
    assert announced(running) == offline(not_overturned, running.settings)
    assert monitor.metric("upstander_incidents_total") == 5


def test_forgotten_people_stay_out_through_redelivery_and_rebuild(running, store):
    running.start("monitor")
    running.send(EPISODES)
    announced(running)
    people = ["bully-anna", "crowd-7", "victim-dev"]
    assert all(name in all_that_is_stored(store) for name in people)
    for name in people:
        forget(running.settings, name)

    others = [post for post in EPISODES if not {post["author"], post["target"]} & set(people)]
    expected = offline(others, running.settings)
    running.send(EPISODES)
    announced(running)
    with rebuilt(running) as elsewhere:
        for database in store, elsewhere:
            eventually(lambda database=database: open_by_id(open_incidents(database)) == expected)
            assert not [name for name in people if name in all_that_is_stored(database)]
    assert not [name for name in people if name in json.dumps(running.read("forgotten"))]

    now = time.time() + 1 - START
    running.send(post(f"new{n}", now + n, people[0], "victim-ben") for n in range(3))
    assert ["new0", "new1", "new2"] in [
        incident["post_ids"] for incident in announced(running).values()
    ]


def test_flooding_needs_no_flag_and_no_worker(platform):
    burst = [post(f"f{n}", n * 3, "pest", "victim-ben", KIND[0]) for n in range(15)]
    chat = [post(f"c{n}", n * 30, "friend", "victim-ben", KIND[0]) for n in range(15)]
    platform.send([*burst[::-1], b"not a post", *chat, *burst[:3]])
    platform.start("flooding")
    platform.drain("flooding")
    latest = {message["id"]: Incident(**message) for message in platform.read("incidents")}
    assert open_by_id(latest.values()) == offline(burst + chat, platform.settings, flooding=True)
    assert [(incident.kind, incident.authors, incident.posts) for incident in latest.values()] == [
        ("flooding", ["pest"], 15)
    ]


@pytest.mark.parametrize("first", ["worker", "flooding"])
def test_calls_for_help_join_no_incident_of_any_kind(platform, first):
    calls = [post(f"h{n}", n * 3, "sam", "friend", DESPAIRING) for n in range(15)]
    calls += [post(f"g{n}", n, f"member-{n}", "helpline", DESPAIRING) for n in range(6)]
    insults = [post(f"r{n}", n, "bully-anna", "victim-ben") for n in range(12)]
    platform.send(calls + insults)
    start = {"worker": start_worker, "flooding": lambda platform: platform.start("flooding")}
    start.pop(first)(platform)
    platform.drain(first)
    start.popitem()[1](platform)
    platform.start("monitor")
    platform.drain()
    platform.drain("flooding", flooding_topics(platform.settings))

    assert sum(flag["classes"] == ["self_harm"] for flag in platform.read("flags")) == len(calls)
    found = announced(platform)
    assert found == offline(calls + insults, platform.settings, flooding=True)
    assert sorted((incident["kind"], incident["authors"]) for incident in found.values()) == [
        ("flooding", ["bully-anna"]),
        ("repeated_harassment", ["bully-anna"]),
    ]


def test_a_file_s_incidents_follow_the_policy(settings):
    """In a thread only confident flags count, and a blocked term is one whatever its score."""
    policy = Policy(block=["zorblax"], communities={"roast": {"thresholds": {"insult": None}}})
    model = (
        load_model(settings, "starter-fast").with_thresholds({"insult": 0.5}).with_policy(policy)
    )
    posts = [
        Post(id=f"{thread}{n}", text=text, author=f"a{n}", thread=thread, community=thread)
        for thread, text in {"chat": CRUEL[0], "roast": CRUEL[0], "game": "nice zorblax"}.items()
        for n in range(12)
    ]
    finder = IncidentFinder(settings)
    communities = [post.community for post in posts]
    finder.add(posts, model.judge(posts_of([post.text for post in posts], communities=communities)))
    assert sorted(incident.thread for incident in finder.incidents()) == ["chat", "game"]


def test_no_call_for_help_opens_an_incident(store, help_class):
    monitor = MonitorState(store)
    calls = [call_for_help(f"c{n}", class_=help_class, target="friend") for n in range(5)]
    monitor.take(flags=[*calls, *(decision(f"p{n}", target="victim") for n in range(5))])
    assert [incident.target for incident in open_incidents(store)] == ["victim"]
