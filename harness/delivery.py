"""Checks that every post sent is scored, and flagged exactly as it is offline."""

import random
from collections import defaultdict
from dataclasses import dataclass

from msgspec import to_builtins

from upstander import Moderator

KIND = [
    "what a lovely photo",
    "see you at practice",
    "the bus was late again",
    "thanks for the tip",
]
CRUEL = ["shut up you worthless idiot", "you are a stupid ugly moron", "you pathetic stupid loser"]
DESPAIRING = "I feel suicidal and I want to end my life"
SWEDISH = "Jag tycker att det här är en mycket bra idé, och vi ses i morgon"


def make_posts(count, name="p"):
    """Distinct posts, of which about a third earn a flag."""
    chooser = random.Random(name)
    return [
        {"id": f"{name}{n}", "text": f"{chooser.choice(CRUEL if n % 3 == 0 else KIND)} {n}"}
        for n in range(count)
    ]


def fields_of(decision, *, without):
    """A decision as JSON holds it, without one field."""
    return {name: value for name, value in to_builtins(decision).items() if name != without}


def flagged_offline(posts, model="starter-fast"):
    decisions = Moderator.load(model).judge([post["text"] for post in posts])
    return {
        post["id"]: decision
        for post, decision in zip(posts, decisions, strict=True)
        if decision.flagged
    }


@dataclass
class DeliveryOutcome:
    lost: set
    wrong: set
    duplicated: int


def outcome(platform, posts, model="starter-fast"):
    """The workers must audit every post, so that the unflagged ones leave a trace too."""
    expected = flagged_offline(posts, model)
    assert expected, "with nothing to flag, nothing could be lost"
    flags, audits = platform.read("flags"), platform.read("audits")
    sent, ids = {post["id"] for post in posts}, defaultdict(set)
    for message in flags + audits:
        ids[message["post_id"]].add(message["id"])
    scored, flagged = ({message["post_id"] for message in messages} for messages in (audits, flags))
    misjudged = {
        flag["post_id"]
        for flag in flags
        if (offline := expected.get(flag["post_id"])) is None
        or (flag["classes"], flag["scores"]) != (offline.classes, offline.scores)
    }
    return DeliveryOutcome(
        lost=(sent - scored) | (expected.keys() - flagged),
        wrong=misjudged | (scored - sent) | {post for post in ids if len(ids[post]) > 1},
        duplicated=len(audits) - len(scored),
    )


def assert_nothing_lost(platform, posts):
    platform.drain()
    result = outcome(platform, posts)
    assert (result.lost, result.wrong) == (set(), set())
    return result


def start_worker(platform, **options):
    return platform.start("worker", "--model", "starter-fast", audit_rate=1, **options)
