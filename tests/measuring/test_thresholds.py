import numpy as np
import pytest
from scipy.special import expit

from benchmarks.error_rates import target_exceeded
from upstander.measuring.figures import ConfusionMatrix
from upstander.measuring.thresholds import (
    Target,
    TuningSample,
    choose_thresholds,
    false_alarms_allowed,
    tune,
)
from upstander.schemas.errors import UpstanderError
from upstander.scoring.deciding import decide

CLASSES = ["a", "b", "c", "d"]


def sample(posts=6000):
    random = np.random.default_rng(0)
    truth = random.random((posts, 4)) < 0.05
    return expit(random.standard_normal(truth.shape) + 3 * truth - 2), truth


def outcomes_of(target, posts=6000):
    scores, truth = sample(posts)
    labelled = TuningSample(CLASSES, scores, truth, truth.any(axis=1), None)
    return labelled.outcomes(labelled.choose(target, CLASSES).thresholds, decide)


@pytest.mark.parametrize(("harmless", "classes"), [(299, 1), (2000, 4)])
def test_a_one_percent_target_is_seldom_exceeded_on_fresh_posts(harmless, classes):
    assert 0.005 < target_exceeded(harmless, classes, classes > 1, samples=2000) <= 0.065


def test_the_order_statistic_rule():
    assert [false_alarms_allowed(n, 0.01) for n in (0, 299, 472, 473, 1000)] == [0, 0, 0, 1, 4]


@pytest.mark.parametrize(("harmless", "guaranteed"), [(298, False), (299, True)])
def test_too_few_harmless_posts_give_a_note_and_no_guarantee(harmless, guaranteed):
    scores = np.linspace(0, 0.9, harmless + 50)[:, None]
    truth = np.arange(harmless + 50)[:, None] >= harmless
    choice = choose_thresholds(Target("false_alarm_rate", 0.01), ["a"], scores, truth)
    assert choice.guaranteed == guaranteed
    assert any("299" in note for note in choice.notes) != guaranteed


def test_an_overall_target_is_shared_among_the_classes():
    each, shared = (
        outcomes_of(Target("false_alarm_rate", 0.01, overall)) for overall in (False, True)
    )
    assert each["all"].false_alarm_rate > 0.025
    assert 0.005 < shared["all"].false_alarm_rate < 0.01


@pytest.mark.parametrize(
    ("target", "figure", "low", "high"),
    [
        (Target("recall", 0.9), "recall", 0.9, 0.905),
        (Target("precision", 0.8), "precision", 0.8, 0.81),
        (Target("budget", 20), "flag_rate", 0.0199, 0.02),
    ],
)
def test_a_target_is_met_with_nothing_to_spare(target, figure, low, high):
    outcomes = outcomes_of(target)
    assert all(low <= getattr(outcomes[name], figure) <= high for name in CLASSES)


def test_precision_holds_at_the_stated_base_rate_and_not_the_samples():
    scores, truth = sample()
    labels = [[name for name, on in zip(CLASSES, row, strict=True) if on] for row in truth]
    posts = TuningSample.of(CLASSES, scores, labels, None)
    choice = posts.choose(Target("precision", 0.7, overall=True, base_rate=0.02), CLASSES)
    assert posts.outcomes(choice.thresholds, decide)["all"].precision > 0.9
    assert 0.7 <= posts.outcomes(choice.thresholds, decide, 0.02)["all"].precision < 0.73


def test_best_f1_beats_every_other_threshold():
    scores, truth = sample(500)
    best = outcomes_of(Target(), 500)["a"].f1
    assert best == max(
        ConfusionMatrix.of(truth[:, 0], scores[:, 0] >= cut).f1 for cut in scores[:, 0]
    )


def test_weights_count_and_give_no_guarantee():
    scores, truth = [[0.9], [0.7], [0.6], [0.1]], [[1], [0], [1], [0]]
    target = Target("false_alarm_rate", 0.01)
    choice = choose_thresholds(target, ["a"], scores, truth, weights=[1, 1, 1, 500])
    assert choice.thresholds == {"a": 0.35}
    assert not choice.guaranteed


def test_a_class_that_cannot_meet_the_target_gets_no_threshold():
    choice = choose_thresholds(Target("precision", 0.9), ["a"], [[0.9], [0.5]], [[0], [1]])
    assert choice.thresholds == {}
    assert "no threshold meets" in choice.notes[0]


def test_a_precision_that_rests_on_a_handful_of_flags_gets_a_note():
    choice = choose_thresholds(Target("precision", 0.99), CLASSES, *sample(900))
    assert any("rests on only" in note for note in choice.notes)


def test_a_percentage_in_place_of_a_share_is_refused():
    with pytest.raises(UpstanderError, match=r"write 90% as 0\.9"):
        Target("recall", 90)


def test_tuning_one_class_leaves_the_others_and_reports_what_the_decision_step_says():
    scores, truth = sample()
    labelled = TuningSample(CLASSES, scores, truth, truth.any(axis=1), None)
    tuned = tune(labelled, {"a": 0.99, "b": 0.5}, Target("recall", 0.9), ["a"])
    assert (tuned.thresholds.keys(), tuned.thresholds["b"]) == ({"a", "b"}, 0.5)
    before, after = tuned.before_and_after(decide)["a"]
    assert before.recall < 0.1 < 0.9 <= after.recall

    def flag_nothing(scores, classes, thresholds):
        return np.zeros(scores.shape, dtype=bool)

    assert tuned.before_and_after(flag_nothing)["a"][1].recall == 0
