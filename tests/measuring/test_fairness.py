import pytest

from upstander.measuring.fairness import GroupCounter, identity_terms


def test_terms_are_whole_words_in_any_case_or_number():
    assert identity_terms("Two MUSLIM women, a manager and the Jews' friend") == {
        "muslim",
        "woman",
        "jew",
    }


def test_groups_rank_by_the_lower_bound_of_their_false_alarm_rate():
    counter = GroupCounter()
    counter.add(["tiny"], abusive=False, flagged=True)
    counter.add(["only abuse"], abusive=True, flagged=True)
    for post in range(100):
        counter.add(["large"], abusive=False, flagged=post < 40)
    large, tiny, only_abuse = counter.worst_first()
    assert (large.name, large.confusion.false_alarm_rate, tiny.name) == ("large", 0.4, "tiny")
    assert large.false_alarm_interval == pytest.approx((0.3033, 0.5028), abs=1e-4)
    assert (only_abuse.false_alarm_interval, only_abuse.confusion.recall) == (None, 1)
    assert only_abuse.recall_interval == pytest.approx((0.025, 1))


def test_heavy_weights_do_not_narrow_an_interval():
    counter = GroupCounter()
    for post in range(10):
        counter.add(["plain"], abusive=False, flagged=post < 2)
        counter.add(["weighted"], abusive=False, flagged=post < 2, weight=500)
    plain, weighted = counter.worst_first()
    assert plain.false_alarm_interval == weighted.false_alarm_interval
