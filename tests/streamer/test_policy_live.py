"""A policy on real Kafka: the worker's flags and audits are the offline decisions."""

from itertools import product

from msgspec import convert

from harness.delivery import fields_of
from harness.platform import eventually
from upstander import Moderator
from upstander.registry.store import Registry
from upstander.schemas.decision import Audit, Flag
from upstander.scoring.policy.parser import read_policy

FILE = """
allow = ["trash goblin"]
block = ["zorblax", "傻逼"]
thresholds = { threat = 0.1 }

[communities.kids]
block = ["add me on"]
thresholds = { insult = 0.05, profanity = 0.5 }

[communities.roast]
allow = ["zorblax"]
thresholds = { insult = "off" }
"""
PHRASES = [
    "Pick Trash Goblin", "you are trash", "go kill yourself", "<b>z0r</b>blаx", "4dd me on snap",
    "what a lovely day", "你是傻逼", "Scunthorpe &amp; Hull", "damn it", "",
]  # fmt: skip


def test_live_decisions_under_a_policy_are_the_offline_ones(platform, tmp_path):
    (file := tmp_path / "policy.toml").write_text(FILE)
    worker = platform.start("worker", "--model", "starter-fast", audit_rate=1, batch_size=37)
    Registry.open(platform.settings).policies.set(policy := read_policy(file, None))
    eventually(lambda: worker.metric("upstander_policy_info", {"policy": policy.version}))
    texts = [", ".join(filter(None, pair)) for pair in product(PHRASES, repeat=2)]
    posts = list(product(texts, [None, "Kids", "roast", "other"]))
    platform.send(
        {"id": n, "text": text, "community": community} for n, (text, community) in enumerate(posts)
    )
    platform.drain()

    texts, communities = zip(*posts, strict=True)
    offline = Moderator.load("starter-fast", policy=file).judge(texts, communities=communities)
    flags, audits = (
        {int(message["post_id"]): message for message in platform.read(name)}
        for name in ("flags", "audits")
    )
    assert flags.keys() == {n for n, decision in enumerate(offline) if decision.flagged}
    for n, decision in enumerate(offline):
        assert fields_of(decision, without="evidence").items() <= audits[n].items()
        assert convert(audits[n], Audit).policy == policy.version
        if decision.flagged:
            assert fields_of(decision, without="flagged").items() <= flags[n].items()
    kinds = {rule.kind for flag in flags.values() for rule in convert(flag, Flag).rules}
    assert kinds == {"allow", "block", "threshold", "model_threshold"}
