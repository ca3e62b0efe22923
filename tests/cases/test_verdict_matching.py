"""Which decision each verdict is about, in the sums and in incidents together."""

import random
import time

import pytest

from harness.messages import call_for_help, decision
from harness.monitoring import MonitorState, open_incidents, unsettled_totals, verdict_classes
from upstander.cases.error_rates import refused_verdicts
from upstander.measuring.estimates import summarise
from upstander.measuring.verdicts import Refusal

DAY = 86_400


class Joined(MonitorState):
    def classes(self, *ids):
        return verdict_classes(self.database, *ids)

    def refused(self):
        counts = refused_verdicts(self.database)
        return [counts[Refusal.AMBIGUOUS], counts[Refusal.NO_DECISION]]

    def incidents(self):
        found = open_incidents(self.database)
        return sorted(
            (incident.target, *zip(incident.sources, incident.post_ids, strict=True))
            for incident in found
        )

    def totals(self):
        return unsettled_totals(self.database)


@pytest.fixture
def joined(database):
    return Joined(database)


def flag(source, post_id, age=60, edit="", **more):
    fields = {"id": f"{source}{post_id}{edit}", "source": source, "target": "kim"}
    return decision(post_id, at=time.time() - age, **fields | more)


def verdict(age=0, classes=(), **names):
    return {"classes": list(classes), "at": time.time() - age, **names}


def test_posts_of_two_topics_that_share_an_id_stay_apart(joined):
    joined.take(flags=[flag("chat", "1", 62), flag("chat", "2", 61), flag("forum", "1")])
    whole = [("kim", ("chat", "1"), ("chat", "2"), ("forum", "1"))]
    assert joined.incidents() == whole

    joined.take(verdicts=[verdict(9, post_id="1")])
    assert (joined.classes("chat1", "forum1"), joined.refused()) == ([None, None], [1, 0])
    assert joined.incidents() == whole

    joined.take(verdicts=[verdict(post_id="1", source="forum")])
    assert (joined.classes("chat1", "forum1"), joined.incidents()) == ([None, ()], [])


def test_a_verdict_is_taken_back_when_a_second_post_that_it_could_mean_arrives(joined):
    joined.take(flags=[flag("chat", n) for n in "123"], verdicts=[verdict(post_id="1")])
    assert (joined.classes("chat1"), joined.incidents()) == ([()], [])
    joined.take(audits=[flag("forum", "1", score=0.1, audited=True, target=None)])
    assert (joined.classes("chat1"), joined.refused()) == ([None], [1, 0])
    assert len(joined.incidents()) == 1


def test_a_verdict_that_names_no_decision_is_counted_until_one_comes(joined):
    joined.take(verdicts=[verdict(id="chat1"), verdict(post_id="2"), verdict(id="typo")])
    joined.take(verdicts=[verdict(id="chat1"), verdict(id="typo")])
    assert joined.refused() == [0, 3]
    joined.take(flags=[flag("chat", "1", -5), flag("chat", "2", -5)])
    assert (joined.classes("chat1", "chat2"), joined.refused()) == ([(), ()], [0, 1])


@pytest.mark.parametrize("names", [{"id": "chat1edit"}, {"post_id": "1"}])
def test_overturning_only_an_edit_leaves_its_post_in_the_incident(joined, names):
    joined.take(
        flags=[*(flag("chat", n) for n in "123"), flag("chat", "1", 30, "edit")],
        verdicts=[verdict(40, ["insult"], id=f"chat{n}") for n in "123"],
    )
    before = joined.incidents()
    joined.take(verdicts=[verdict(9, **names)])
    assert joined.incidents() == before != []
    joined.take(verdicts=[verdict(id="chat1")])
    assert joined.incidents() == []


def test_clearing_a_harmless_edit_does_not_clear_the_text_before_it(joined):
    edit = flag("chat", "1", 30, "edit", score=0.1, audited=True)
    flags = [flag("chat", n) for n in "123"]
    joined.take(flags=flags, audits=[edit], verdicts=[verdict(post_id="1")])
    assert (joined.classes("chat1", "chat1edit"), len(joined.incidents())) == ([None, ()], 1)


def test_a_flag_counts_for_each_of_its_targets(joined):
    others = ["lee", "secret-author", "[deleted]", "kim"]
    joined.take(flags=[flag("chat", n, other_targets=others, thread="t") for n in "123"])
    assert [(target, len(posts)) for target, *posts in joined.incidents()] == [
        ("kim", 3),
        ("lee", 3),
    ]
    joined.take(verdicts=[verdict(id="chat2")])
    assert joined.incidents() == []


def test_a_verdict_of_none_is_a_false_alarm(joined):
    flags = [flag("chat", str(n), chance=0) for n in range(12)]
    joined.take(flags=flags, verdicts=[verdict(0, ["None"], id=flag["id"]) for flag in flags])
    assert summarise(joined.totals())["all"].estimates["all"]["precision"].estimate == 0
    assert joined.incidents() == []


def test_a_verdict_of_self_harm_alone_takes_a_flag_out_of_its_incident(joined):
    flags = [call_for_help(f"p{n}", insult=0.6, target="kim") for n in range(4)]
    said = {"p0": ["Self-harm"], "p1": ["self_harm", "insult"]}
    joined.take(flags=flags, verdicts=[verdict(0, said[name], post_id=name) for name in said])
    assert joined.incidents() == [("kim", (None, "p1"), (None, "p2"), (None, "p3"))]


@pytest.mark.parametrize("seed", range(3))
def test_a_rebuild_in_any_order_gives_what_the_live_stream_gave(
    database, another_database, clock, seed
):
    """The messages span two windows, so the rebuild meets decisions that have left the window."""
    draw, messages = random.Random(seed), []
    for number in range(40):
        source, post_id = draw.choice(["chat", "forum"]), str(draw.randrange(14))
        decided = flag(source, post_id, age := draw.uniform(0, 14 * DAY), f"-{number}")
        names = [
            {"id": decided["id"]},
            {"post_id": post_id},
            {"post_id": post_id, "source": source},
        ]
        delay = draw.choice([-7_200, -60, 60, DAY, 3 * DAY])
        given = verdict(max(age - delay, 0), draw.choice([[], ["insult"]]), **draw.choice(names))
        messages += [(decided["decided_at"], {"flags": [decided]})]
        messages += [(given["at"], {"verdicts": [given]})]

    live, rebuilt, now = Joined(database), Joined(another_database), clock.now
    for clock.now, kinds in sorted(messages, key=lambda message: message[0]):
        live.take(**kinds)
    clock.now = now
    for _, kinds in draw.sample(messages, len(messages)):
        rebuilt.take(**kinds)
    assert rebuilt.totals() == live.totals() != {}
    assert rebuilt.refused() == live.refused() != [0, 0]
    assert rebuilt.incidents() == live.incidents() != []
