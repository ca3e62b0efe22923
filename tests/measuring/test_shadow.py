import numpy as np
import pytest
from scipy.special import expit

from harness.messages import prediction
from upstander.measuring.sample_weights import ReviewedAudit
from upstander.measuring.shadow import compare
from upstander.measuring.verdicts import VerdictRecord
from upstander.schemas.decision import Prediction


def audits(live, shadow, posts=600, seed=0):
    """Each model is a function of the truth and of noise: its own, and some that both share."""
    random = np.random.default_rng(seed)
    return [
        ReviewedAudit(
            {
                name: Prediction(**prediction(expit(model(abusive, shared, random.normal())), name))
                for name, model in (("live", live), ("shadow", shadow))
            },
            VerdictRecord(0, 0, 0, ("insult",) * abusive),
            1 if abusive else 5,
        )
        for abusive, shared in zip(
            (random.random(posts) < 0.3).tolist(), random.normal(size=posts), strict=True
        )
    ]


def good(abusive, shared, private):
    return 3 * abusive + shared - 2


def poor(abusive, shared, private):
    return abusive + shared - 2


def test_a_worse_model_is_found_and_a_better_one_too():
    assert compare(audits(good, poor), "live", "shadow").worse
    assert compare(audits(poor, good), "live", "shadow").better


def test_a_lower_threshold_does_not_hide_a_worse_model():
    found = compare(audits(good, lambda *post: poor(*post) + 3), "live", "shadow")
    assert found.shadow.recall > found.live.recall
    assert found.worse


def test_a_model_that_flags_everything_is_worse():
    assert compare(audits(good, lambda *_: 5), "live", "shadow").worse


@pytest.mark.parametrize("shift", [0, -1.5])
def test_the_same_ranking_is_no_worse_whatever_its_threshold(shift):
    found = compare(audits(good, lambda *post: good(*post) + shift), "live", "shadow")
    assert (found.gain.low, found.gain.high) == (0, 0)


def test_an_equally_good_model_is_seldom_refused():
    def noisy(abusive, shared, private):
        return 3 * abusive + 0.8 * shared + 0.6 * private - 2

    found = [compare(audits(noisy, noisy, 300, seed), "live", "shadow") for seed in range(40)]
    assert sum(comparison.worse for comparison in found) <= 4


def test_a_blocked_term_is_a_flag_for_both_models_whatever_they_scored():
    found = audits(good, good)
    for audit in found[::3]:
        for said in audit.predictions.values():
            said.classes.append("blocked_term")
            said.scores["blocked_term"] = said.thresholds["blocked_term"] = 1.0
    comparison = compare(found, "live", "shadow")
    assert comparison.live == comparison.shadow
    assert comparison.live.false_alarm_rate > 0.25
    assert (comparison.gain.low, comparison.gain.high) == (0, 0)


def test_too_few_verdicts_give_no_comparison():
    assert compare(audits(good, poor, posts=12), "live", "shadow") is None
    assert compare([], "live", "shadow") is None
