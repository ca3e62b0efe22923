import re
import sys
import time
from types import SimpleNamespace

import pytest

from harness.cases import incident
from harness.messages import call_for_help, decision
from upstander.cases import queue
from upstander.cases.model import Reviewer
from upstander.cases.store import open_database
from upstander.streamer.store.forgetting import forget


@pytest.fixture
def review_while(run, upstander, monkeypatch):
    """Review, giving each answer that these functions return when it is asked for."""

    def review_while(*steps):
        answers = (step() for step in steps)
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(readline=lambda: next(answers, "")))
        _, stdout, stderr = upstander("review")
        return re.findall(r", post (\w+)", stdout), stderr

    return review_while


def test_audits_come_first_and_blind_then_flags_by_score_and_nothing_twice(platform, run):
    topic = platform.settings.topic
    both = decision("both", 0.6, audited=True)
    flags = [decision("low", 0.7), decision("high", 0.99), decision("done"), both]
    platform.send([*flags, *flags], topic("flags"))
    platform.send([both], topic("audits"))
    platform.send([{"post_id": "done", "classes": []}], topic("verdicts"))

    session = run("review", stdin="0\nwhat\n1, THREAT\ns\n")
    assert re.findall(r"^(?:Audit|Flag).*", session.stdout, re.MULTILINE) == [
        "Audit, post both",
        "Flag for insult (0.99), post high",
        "Flag for insult (0.70), post low",
    ]
    assert "Saved 2 verdicts." in session.stdout
    given = {sent["id"]: sent["classes"] for sent in platform.read("verdicts") if "id" in sent}
    assert given == {"id-both": [], "id-high": ["insult", "threat"]}
    assert re.findall(r"post (\w+)", run("review", stdin="").stdout) == ["low"]


def test_a_post_cannot_style_or_control_the_terminal(platform, run):
    hostile = "[red]x[/red] \x1b]0;title\x07\x1b[2J\x9b \u202e :smile:\nAudit, post forged"
    flag = decision("p", text=hostile, post_id="\x1b[31m[b]")
    platform.send([flag], platform.settings.topic("flags"))
    shown = run("review", stdin="q\n").stdout
    assert "[red]x[/red]" in shown
    assert ":smile:" in shown
    assert not re.search("[\x1b\x07\x9b\u202e]|\nAudit", shown)


def test_a_post_is_shown_as_plain_text_with_its_people_and_context_and_can_be_undone(platform, run):
    flags = [
        decision("first", text="<p>you &amp; <b>your</b> lot</p>", author="zed", target="kim"),
        decision("second", 0.6, text="earlier words", author="zed"),
    ]
    platform.send(flags, platform.settings.topic("flags"))
    session = run("review", "--by", "ann", stdin="u\n1\nu\n0\n")
    for part in ("From: zed  To: kim", "you & your lot", "earlier words (waiting)", "Saved 1 "):
        assert part in session.stdout
    assert re.findall(r", post (\w+)", session.stdout) == [
        "first",
        "first",
        "second",
        "first",
        "second",
    ]
    assert [(sent["reviewer"], sent.get("classes")) for sent in platform.read("verdicts")] == [
        ("ann", ["insult"]),
        ("ann", []),
        ("ann", []),
    ]


def test_a_review_follows_what_happens_meanwhile(platform, review_while):
    flags = [decision(name, 0.9 - n / 100, author=name) for n, name in enumerate("abcd")]
    platform.send(flags, platform.settings.topic("flags"))

    def meanwhile():
        platform.send([{"id": "id-a"}, {"id": "id-b"}], platform.settings.topic("verdicts"))
        platform.send([call_for_help("new")], platform.settings.topic("flags"))
        forget(platform.settings, "c")
        return "1\n"

    shown, notes = review_while(meanwhile, lambda: "s\n", lambda: "s\n")
    assert shown == ["a", "new", "d"]
    assert "has already given that post a verdict" in notes
    assert len(platform.read("verdicts")) == 2


def test_with_a_database_a_terminal_shares_its_claims(platform, review_while, monkeypatch):
    monkeypatch.setenv("UPSTANDER_DATABASE", url := f"sqlite:///{platform.folder}/cases.sqlite")
    flags = [decision(name, 0.9 - n / 100) for n, name in enumerate("abc")]
    platform.send(flags, platform.settings.topic("flags"))
    with open_database(platform.changed(database=url)) as database:

        def colleague_claims():
            assert queue.next_case(database, Reviewer("bob")).post_id == "b"
            return "0\n"

        assert review_while(colleague_claims)[0] == ["a", "c"]
        assert queue.next_case(database, Reviewer("cat")).post_id == "c"


def test_flags_of_an_open_incident_come_before_higher_scores(platform, run):
    piled = [
        decision(f"pile{n}", 0.6, author=f"u{n}", target="kim", source="chat") for n in range(8)
    ]
    twin = decision("pile0", 0.99, id="twin", source="forum", target="kim")
    platform.send([twin, *piled], platform.settings.topic("flags"))
    platform.send([incident("i", piled)], platform.settings.topic("incidents"))
    shown = run("review", stdin="s\n" * 9).stdout
    assert shown.startswith("The worst open incidents:")
    assert re.findall(r"\((0.\d+)\), post", shown) == ["0.60"] * 8 + ["0.99"]
    assert shown.count("8 people to kim") == 9


def test_a_person_who_may_need_help_comes_before_all_else_and_is_not_accused(platform, run):
    topic = platform.settings.topic
    calls = [call_for_help("sad", 0.4), call_for_help("both", 0.6, insult=0.7)]
    calls.append(call_for_help("urgent", 0.95, language="es"))
    audited = call_for_help("drawn", 0.99, audited=True)
    platform.send([decision("cruel", 0.99), *calls, audited], topic("flags"))
    platform.send([audited], topic("audits"))

    shown = run("review", stdin="self_harm\ns\ns\ns\ns\n").stdout
    assert re.findall(r"^.*, post .*", shown, re.MULTILINE) == [
        "This person may need help (self_harm 0.95), post urgent, language es",
        "This person may need help (self_harm 0.60). Flag for insult (0.70), post both",
        "This person may need help (self_harm 0.40), post sad",
        "Audit, post drawn",
        "Flag for insult (0.99), post cruel",
    ]
    assert "0 none of these  1 insult  2 threat  3 self_harm" in shown
    assert [sent["classes"] for sent in platform.read("verdicts")] == [["self_harm"]]


def test_a_verdict_by_post_takes_from_the_queue_only_what_it_settles(platform, run):
    def flag(source, name, age=5, edit=""):
        unique = source + name + edit
        return decision(
            name, at=time.time() - age, id=unique, text=f"[{unique}]", source=source, author=unique
        )

    flags = [flag(source, name) for source in ("chat", "forum") for name in "12"]
    flags += [flag("chat", "3", 9), flag("chat", "3", edit="-edit"), flag("chat", "4", -60)]
    verdicts = [{"post_id": name} for name in "134"] + [{"post_id": "2", "source": "chat"}]
    platform.send(flags, platform.settings.topic("flags"))
    platform.send(verdicts, platform.settings.topic("verdicts"))
    shown = re.findall(r"\[(.+)\]", run("review", stdin="s\n" * 9).stdout)
    assert sorted(shown) == ["chat1", "chat3", "forum1", "forum2"]


def test_a_blocked_term_comes_before_high_scores_and_gives_no_audit_away(platform, run):
    def blocked(name, **more):
        made = decision(name, 0.01, classes=["blocked_term"], flagged=True, **more)
        return made | {key: made[key] | {"blocked_term": 1} for key in ("scores", "thresholds")}

    platform.send([decision("high", 0.99), blocked("term")], platform.settings.topic("flags"))
    platform.send([blocked("drawn", audited=True)], platform.settings.topic("audits"))
    shown = run("review", stdin="s\n" * 3).stdout
    assert re.findall(r", post (\w+)", shown) == ["drawn", "term", "high"]
    assert shown.count("0 not abusive  1 insult  2 threat  3 other  s") == 3
