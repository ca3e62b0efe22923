import re
import time

from harness.messages import call_for_help, decision, monitor_messages
from upstander.scoring.registry.redis_client import open_redis
from upstander.streamer.incidents.publisher import records_of_flags
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.review.queue import review_queue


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
    given = {one["id"]: one["classes"] for one in platform.read("verdicts") if "id" in one}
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


def test_what_a_colleague_reviews_meanwhile_is_skipped(platform):
    flags = [decision("first", 0.9), decision("second", 0.8), decision("third", 0.7)]
    platform.send(flags, platform.settings.topic("flags"))
    with review_queue(platform.settings) as queue:
        waiting = (item for item, _ in queue.in_order())
        assert next(waiting).post_id == "first"
        platform.send([{"id": "id-second", "classes": []}], platform.settings.topic("verdicts"))
        assert [flag.post_id for flag in waiting] == ["third"]


def test_flags_of_an_open_incident_come_before_higher_scores(platform, run):
    settings = platform.settings
    piled = [decision(f"pile{n}", 0.6, author=f"u{n}", target="kim") for n in range(8)]
    flags = [decision("lone", 0.99), *piled]
    platform.send(flags, settings.topic("flags"))
    new_posts = list(records_of_flags(monitor_messages(settings, flags).flags, settings))
    IncidentStore.of_flags(open_redis(settings), settings).add(new_posts)
    shown = run("review", stdin="s\n" * 9).stdout
    assert shown.startswith("Incidents: 1 pile-on.")
    assert re.findall(r"post (pile|lone)", shown) == ["pile"] * 8 + ["lone"]
    assert shown.count("8 people to kim") == 9


def test_a_person_who_may_need_help_comes_before_all_else_and_is_not_accused(platform, run):
    topic = platform.settings.topic
    calls = [call_for_help("sad", 0.4), call_for_help("both", 0.6, insult=0.7)]
    audited = call_for_help("urgent", 0.95, audited=True, language="es")
    platform.send([decision("cruel", 0.99), *calls, audited], topic("flags"))
    platform.send([decision("drawn", 0.1), audited], topic("audits"))

    shown = run("review", stdin="self_harm\ns\ns\ns\ns\n").stdout
    assert re.findall(r"^.*, post .*", shown, re.MULTILINE) == [
        "This person may need help (self_harm 0.95), post urgent, language es",
        "This person may need help (self_harm 0.60). Flag for insult (0.70), post both",
        "This person may need help (self_harm 0.40), post sad",
        "Audit, post drawn",
        "Flag for insult (0.99), post cruel",
    ]
    assert "0 none of these  1 insult  2 threat  3 self_harm" in shown
    assert [one["classes"] for one in platform.read("verdicts")] == [["self_harm"]]


def test_a_call_for_help_that_arrives_during_a_review_is_shown_next(platform):
    topic = platform.settings.topic("flags")
    platform.send([decision("first", 0.9), decision("second", 0.8)], topic)
    with review_queue(platform.settings) as queue:
        waiting = (item.post_id for item, _ in queue.in_order())
        assert next(waiting) == "first"
        platform.send([call_for_help("new")], topic)
        assert list(waiting) == ["new", "second"]


def test_a_verdict_by_post_takes_from_the_queue_only_what_it_settles(platform):
    def flag(source, name, age=5, edit=""):
        return decision(name, at=time.time() - age, id=source + name + edit, source=source)

    flags = [flag(source, name) for source in ("chat", "forum") for name in "12"]
    flags += [flag("chat", "3", 9), flag("chat", "3", edit="-edit"), flag("chat", "4", -60)]
    verdicts = [{"post_id": name} for name in "134"] + [{"post_id": "2", "source": "chat"}]
    platform.send(flags, platform.settings.topic("flags"))
    platform.send(verdicts, platform.settings.topic("verdicts"))
    with review_queue(platform.settings) as queue:
        assert {item.id for item, _ in queue.in_order()} == {"chat1", "forum1", "forum2", "chat3"}


def test_another_topic_s_post_with_the_same_id_is_not_put_in_an_incident(platform):
    settings = platform.settings
    held = [decision(name, 0.6, source="chat", target="kim") for name in "123"]
    twin = decision("1", 0.99, id="twin", source="forum", target="kim", author="lee")
    platform.send([twin, *held], settings.topic("flags"))
    store = IncidentStore.of_flags(open_redis(settings), settings)
    store.add(list(records_of_flags(monitor_messages(settings, held).flags, settings)))
    with review_queue(settings) as queue:
        order = [(one.source, bool(its)) for one, its in queue.in_order(store.open_incidents(1))]
    assert order == [("chat", True)] * 3 + [("forum", False)]


def test_a_blocked_term_comes_before_high_scores_and_gives_no_audit_away(platform, run):
    def blocked(name, **more):
        made = decision(name, 0.01, classes=["blocked_term"], flagged=True, **more)
        return made | {key: made[key] | {"blocked_term": 1} for key in ("scores", "thresholds")}

    platform.send([decision("high", 0.99), blocked("term")], platform.settings.topic("flags"))
    platform.send([blocked("drawn", audited=True)], platform.settings.topic("audits"))
    shown = run("review", stdin="s\n" * 3).stdout
    assert re.findall(r", post (\w+)", shown) == ["drawn", "term", "high"]
    assert shown.count("0 not abusive  1 insult  2 threat  3 other  s") == 3
