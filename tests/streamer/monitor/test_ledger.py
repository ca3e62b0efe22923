import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fakeredis import FakeRedis

from harness.messages import call_for_help, decision, monitor_messages, prediction, traffic
from upstander.measuring.sample_weights import reviewed_audits
from upstander.measuring.shadow import compare
from upstander.measuring.summary import Counts, summarise
from upstander.registry.redis_client import open_redis
from upstander.streamer.monitor.ledger import Ledger

DAY = 86_400


@pytest.fixture
def ledger(settings):
    return Ledger(open_redis(settings), settings)


@pytest.fixture
def record(ledger, settings):
    return lambda **messages: ledger.record(monitor_messages(settings, **messages))


def totals(ledger):
    return ledger.totals(ledger.window(settled=False))


def classes(ledger, name):
    verdict = ledger.entries([name])[name].verdict
    return verdict and verdict.classes


def test_estimates_hold_the_truth_overall_and_by_class(ledger, record):
    made = traffic(3000)
    record(flags=made.flags, audits=made.audits, verdicts=made.verdicts)
    summary = summarise(totals(ledger))["m1"]
    audits = len(made.audits)
    assert summary.counts == Counts(len(made.flags), audits, len(made.verdicts), audits)
    for name in ("all", "insult"):
        for figure in ("false_alarm_rate", "recall", "precision"):
            found = summary.estimates[name][figure]
            assert found.low < getattr(made.truth, figure) < found.high < found.low + 0.2
    assert "recall" not in summary.estimates["threat"]


def test_order_repeats_and_several_monitors_change_no_sum(ledger, record, settings):
    made = traffic(400)
    later = [flag | {"model": "m2", "decided_at": flag["decided_at"] + 1} for flag in made.flags]
    changed = [one | {"classes": ["threat"], "at": one["at"] + 1} for one in made.verdicts[::3]]
    kinds = {
        "flags": made.flags + later,
        "audits": made.audits,
        "verdicts": made.verdicts + changed,
    }
    record(**kinds)

    elsewhere = settings.model_copy(update={"prefix": settings.prefix + "-again"})
    other = Ledger(open_redis(settings), elsewhere)
    batches = [
        monitor_messages(elsewhere, **{kind: messages[start : start + 10]})
        for kind, messages in kinds.items()
        for start in range(0, len(messages), 10)
        for _ in range(3)
    ]
    random.Random(0).shuffle(batches)
    with ThreadPoolExecutor(4) as monitors:
        list(monitors.map(other.record, batches))
    assert totals(other) == totals(ledger)
    assert {key.model for key in totals(other)} == {"m1"}


def test_the_earliest_decision_counts_even_if_it_arrives_last(ledger, record):
    now = time.time()
    record(flags=[decision("p", at=now - 1, model="new", audited=True)])
    record(flags=[decision("p", at=now - 4000, model="old")])
    assert {key.model for key in totals(ledger)} == {"old"}
    assert list(ledger.audits(ledger.window(settled=False))) == []


def test_a_later_verdict_replaces_an_earlier_one_however_each_names_the_post(ledger, record):
    now = time.time()
    record(verdicts=[{"post_id": "p", "classes": [], "at": now + 2}])
    record(verdicts=[{"id": "id-p", "classes": ["insult"], "at": now + 1}])
    record(flags=[decision("p")])
    assert classes(ledger, "id-p") == ()
    record(verdicts=[{"id": "id-p", "classes": ["threat"], "at": now + 3}])
    assert classes(ledger, "id-p") == ("threat",)


def test_a_verdict_on_a_post_is_for_its_latest_version_and_not_for_a_later_edit(ledger, record):
    now = time.time()
    record(verdicts=[{"post_id": "p", "classes": ["insult"], "at": now - 15}])
    for version, age in enumerate((30, 10, 20)):
        record(flags=[decision("p", at=now - age, id=f"v{version}")])
    assert [classes(ledger, name) for name in ("v0", "v2", "v1")] == [None, ("insult",), None]


@pytest.mark.parametrize(("settle", "window"), [(2, 60), (3600, 7 * DAY), (DAY, DAY)])
def test_the_window_is_by_decision_time_after_the_settling_delay(settings, settle, window):
    now = time.time()
    own = settings.model_copy(update={"settle_seconds": settle, "window_seconds": window})
    ledger = Ledger(open_redis(own), own, clock=lambda: now)
    ages = {
        "unsettled": settle * 0.9,
        "newest": settle * 1.05 + 1,
        "oldest": settle + window * 0.99,
        "gone": (settle + window) * 1.05,
    }
    flags = [decision(name, at=now - age, model=name) for name, age in ages.items()]
    ledger.record(monitor_messages(own, flags=flags))
    assert {key.model for key in ledger.totals(ledger.window())} == {"newest", "oldest"}


def test_every_key_expires_and_none_holds_text_or_names(record, settings):
    rules = [{"kind": "block", "term": "secret"}]
    shadow = prediction(0.9, "m2") | {"rules": rules}
    flag = decision("secret-post", audited=True, id="1", rules=rules, shadow=shadow)
    record(
        flags=[flag],
        verdicts=[{"post_id": "secret-post", "classes": []}, {"id": "2", "classes": []}],
    )
    redis = open_redis(settings)
    keys = list(redis.scan_iter(f"{settings.prefix}:*", 10_000))
    read = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"zset": lambda key: redis.zrange(key, 0, -1),
    }
    assert len(keys) == 8
    for key in keys:
        # A table's values go together, at the end of the period in which they were written.
        days = 35 if b":posts:" in key or b":long:" in key else 9.2 if b":short:" in key else 8
        assert 0 < redis.ttl(key) <= days * DAY
        assert "secret" not in str((key, read[redis.type(key)](key)))


def test_verdicts_in_other_words_than_the_models_give_only_overall_figures(ledger, record):
    made = traffic(600)
    verdicts = [one | {"classes": ["abusive"] * len(one["classes"])} for one in made.verdicts]
    record(flags=made.flags, audits=made.audits, verdicts=verdicts)
    estimates = summarise(totals(ledger))["m1"].estimates
    assert (len(estimates["all"]), estimates["insult"]) == (5, {})


def test_reviewed_audits_stand_for_the_unreviewed_in_their_band_and_for_no_other(ledger, record):
    audits = [decision(f"p{n}", 0.9 if n < 4 else 0.01, chance=0.1, audited=True) for n in range(8)]
    record(audits=audits, verdicts=[{"id": "id-p0", "classes": ["insult"]}])

    def weights():
        found = reviewed_audits(list(ledger.audits(ledger.window(settled=False))))
        return sorted(audit.weight for audit in found)

    assert weights() == []
    record(verdicts=[{"id": "id-p4", "classes": []}, {"id": "id-p5", "classes": []}])
    assert weights() == [20, 20, 40]


def test_fakeredis_keeps_the_same_ledger(ledger, settings):
    made, fake = traffic(200), Ledger(FakeRedis(), settings)
    for each in (ledger, fake):
        each.record(monitor_messages(settings, made.flags, made.audits, made.verdicts))
    assert totals(fake) == totals(ledger) != {}


@pytest.mark.parametrize("chance", [0, 1])
def test_a_confirmed_call_for_help_is_neither_abuse_nor_a_false_alarm(ledger, record, chance):
    kinds = [  # how many, the scores for self_harm and for insult, and the verdict
        (30, 0.9, 0.01, ["Self_Harm"]),
        (10, 0.9, 0.01, []),
        (18, 0.0, 0.9, ["insult"]),
        (2, 0.0, 0.9, ["self_harm"]),
        (58, 0.0, 0.01, []),
    ]
    posts = [
        (
            call_for_help(f"{kind}-{n}", need, insult=insult, chance=chance, audited=bool(chance)),
            said,
        )
        for kind, (count, need, insult, said) in enumerate(kinds)
        for n in range(count)
    ]
    record(
        flags=[post for post, _ in posts if post["flagged"]],
        audits=[post for post, _ in posts if chance],
        verdicts=[{"id": post["id"], "classes": said} for post, said in posts],
    )
    summary = summarise(totals(ledger))["m1"]
    overall, own = (
        {figure: found.estimate for figure, found in summary.estimates[name].items()}
        for name in ("all", "self_harm")
    )
    assert summary.counts.flags == 60
    assert (overall["precision"], own["precision"]) == pytest.approx((18 / 20, 30 / 40))
    if chance:
        assert overall["false_alarm_rate"] == pytest.approx(2 / 100)
        assert overall["prevalence"] == pytest.approx(18 / 118)
        assert (overall["recall"], own["recall"]) == pytest.approx((1, 30 / 32))


def test_a_shadow_s_calls_for_help_are_not_its_false_alarms(ledger, record):
    def audit(name, insult, need):
        shadow = call_for_help(name, need, insult=insult, model="m2")
        return decision(name, insult, chance=1, audited=True, shadow=shadow)

    kinds = [(0.9, 0.0, ["insult"]), (0.1, 0.99, ["self_harm"]), (0.1, 0.0, [])] * 12
    record(
        audits=[audit(str(n), insult, need) for n, (insult, need, _) in enumerate(kinds)],
        verdicts=[{"post_id": n, "classes": said} for n, (*_, said) in enumerate(kinds)],
    )
    audits = reviewed_audits(list(ledger.audits(ledger.window(settled=False))))
    comparison = compare(audits, "m1", "m2")
    assert comparison.live == comparison.shadow
    assert (comparison.live.recall, comparison.gain.estimate) == (1, 0)
