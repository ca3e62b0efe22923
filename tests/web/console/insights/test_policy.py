import re
from html import unescape
from itertools import product

import pytest
from msgspec.structs import replace

from harness.cases import fill
from harness.console import field, words
from harness.messages import decision
from upstander.registry.hot_swap import ActiveModels
from upstander.registry.loading import load_without_policy
from upstander.registry.redis_client import RedisUnavailable
from upstander.registry.store import Registry
from upstander.schemas.post import Post
from upstander.scoring.policy.parser import parse_policy
from upstander.scoring.policy_changes import PolicyChanges
from upstander.web.console.access.accounts import Role
from upstander.web.console.drafts import Reviewed, apply_form, preview
from upstander.web.console.live_models import LiveModels

DRAFT = 'allow = ["stupid idiot"]\nblock = ["zorblax"]\n'


@pytest.fixture
def console_models(console_settings, fast_model):
    return LiveModels(console_settings, ActiveModels(fast_model, None))


@pytest.fixture
def policies(console):
    return Registry.open(console.settings).policies


def send(client, page, text, path="/policy", **boxes):
    return client.submit(path, text=text.replace("\n", "\r\n"), seen=field(page, "seen"), **boxes)


def draft_on(page):
    return unescape(re.search(r"(?s)<textarea class=.editor[^>]*>\n(.*)</textarea>", page.text)[1])


def test_a_draft_is_previewed_on_reviewed_cases_made_live_and_undone(console, lead, policies):
    texts = {"a": "buy zorblax", "b": "my cat zorblax", "c": "hello stupid idiot", "d": "zorblax!"}
    fill(
        console.store,
        audits=[decision(name, text=text, audited=True) for name, text in texts.items()],
        verdicts=[{"id": f"id-{name}", "classes": ["other"] * (name == "a")} for name in "abc"],
    )
    checked = send(lead, lead.get("/policy"), DRAFT)
    counts = re.findall(r"(?:caught|missed|alarms gone|New false alarms) (\d)", words(checked))
    assert counts == ["1", "0", "1", "1"]
    assert "zorblax!" not in checked.text
    assert policies.live() is None

    saved = send(lead, checked, DRAFT, "/policy/save")
    assert (policies.live().text, policies.last_change().by) == (DRAFT, "lena")
    assert draft_on(saved) == DRAFT
    undone = lead.submit("/policy/rollback", seen=field(saved, "seen"))
    assert ("No policy is live" in undone.text, policies.live()) == (True, None)
    assert lead.submit("/policy/rollback", seen=field(undone, "seen")).status_code == 409
    assert draft_on(lead.get(re.search(r'href="(/policy\?file=\w+)"', undone.text)[1])) == DRAFT


@pytest.mark.parametrize("path", ["/policy", "/policy/save"])
def test_a_mistake_is_shown_by_its_line_and_the_draft_is_kept(lead, policies, path):
    text = "\n[thresholds]\ninsult = 0,5 # </textarea>\n"
    page = send(lead, lead.get("/policy"), text, path)
    assert (page.status_code, draft_on(page), policies.live()) == (400, text, None)
    assert '<div class="wrong"><span>3</span>' in page.text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Ours.\n[communities.kids]\nblock = ['x']",
        "block = [\n  'zorblax', # ours\n]\nthresholds = { Insult = 0.9 }\n",
        "thresholds.insult = 0.9\n[communities.kids]\nblock = ['x']\n",
    ],
)
def test_the_boxes_change_a_draft_and_keep_its_notes(text):
    boxes = {"block": 'zorblax\r\n\r\n say "hi" ', "allow": "goblin"}
    boxes |= {"threshold:insult": "0,5", "threshold:threat": "Off", "threshold:other": " "}
    classes = ["insult", "threat", "other"]
    policy = parse_policy(apply_form(text, boxes, classes), classes)
    assert (set(policy.block), policy.allow) == ({"zorblax", 'say "hi"'}, ("goblin",))
    assert policy.thresholds_in_force(classes, dict.fromkeys(classes, 0.1))[None] == {
        "insult": 0.5,
        "other": 0.1,
    }
    assert policy.communities == parse_policy(text, classes).communities
    assert policy.text.count("#") == text.count("#")


def test_what_is_typed_in_the_boxes_is_checked_and_never_lost(lead):
    opened = lead.get("/policy")
    assert 'block = ["zorblax"]' in draft_on(send(lead, opened, "", block="zorblax"))
    too_high = send(lead, opened, "", **{"threshold:insult": "70"})
    assert (too_high.status_code, "insult = 70" in draft_on(too_high)) == (400, True)
    broken = send(lead, opened, "[", **{"threshold:insult": "0.7"})
    assert (broken.status_code, field(broken, "threshold:insult")) == (400, "0.7")


def test_two_leads_cannot_overwrite_each_other_unawares(console, lead, policies):
    otto, opened = console.client("otto", Role.LEAD), lead.get("/policy")
    send(otto, otto.get("/policy"), 'block = ["theirs"]', "/policy/save")
    refused = send(lead, opened, DRAFT, "/policy/save")
    assert (refused.status_code, draft_on(refused)) == (409, DRAFT)
    assert "otto changed the policy" in words(refused)
    assert '+ block = ["theirs"]' in words(refused)
    for page in (opened, refused):
        lead.submit("/policy/rollback", seen=field(opened, "seen"))
        assert policies.last_change().by == "otto"
        send(lead, page, DRAFT, "/policy/save")
    assert policies.live().text == DRAFT


def test_a_draft_outlives_an_outage(lead, monkeypatch):
    def down(*_, **__):
        raise RedisUnavailable("Redis is down.")

    opened = lead.get("/policy")
    monkeypatch.setattr(Registry, "open", down)
    page = send(lead, opened, DRAFT, "/policy/save")
    assert (page.status_code, draft_on(page)) == (503, DRAFT)


def test_stored_scores_give_the_same_preview_as_scoring_again(console_settings):
    model = load_without_policy(console_settings, "starter")
    phrases = ["you trash goblin", "eres un idiota", "stupid idiot", "nice day", "zorblax", ""]
    posts = [
        Post(id=str(number), text=f"{first} {second}", community="kids" if number % 2 else None)
        for number, (first, second) in enumerate(product(phrases, repeat=2))
    ]
    before, after = (
        model.with_policy(parse_policy(text, None, "A test"))
        for text in (
            'allow = ["trash goblin"]',
            DRAFT + '[communities.kids.thresholds]\ninsult = "off"',
        )
    )
    old, new = (side.judge(posts, evidence=False) for side in (before, after))
    (expected := PolicyChanges()).add(posts, old, new)
    assert old.second_stage.any()
    assert min(expected.total["gained"], expected.total["lost"]) > 0

    stored = old.decisions()
    zeros = {"model": "older", "scores": dict.fromkeys(model.classes, 0.0)}
    for made in (stored, [replace(decided, **zeros) for decided in stored]):
        cases = [Reviewed(post, scored, True) for post, scored in zip(posts, made, strict=True)]
        assert preview(cases, before, after, 600).needed.as_json() == expected.as_json()
    hurried = preview(cases * 50, before, after, 0)
    assert hurried.out_of_time
    assert 0 < hurried.posts < 100
