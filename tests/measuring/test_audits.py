import json
from collections import defaultdict
from dataclasses import replace
from hashlib import sha256
from itertools import product

import numpy as np
import pytest

from harness.decisions import OneClassBatch
from harness.messages import decision
from upstander.measuring.audits import audit_chances, draw_audits
from upstander.measuring.bands import BandSums, CaseRecord, DecisionRecord, band_sums_of
from upstander.measuring.estimates import estimate
from upstander.measuring.thresholds import ALL
from upstander.measuring.verdicts import VerdictRecord
from upstander.schemas.decision import read_audit

RANDOM = np.random.default_rng(0)
IDS = [sha256(str(number).encode()).digest()[:16] for number in range(100_000)]


def test_a_rate_of_one_audits_everything_and_zero_nothing():
    posts = OneClassBatch.of(np.linspace(0, 1, len(IDS)))
    assert draw_audits(IDS, audit_chances(1, posts)).all()
    assert not draw_audits(IDS, audit_chances(0, posts)).any()


def test_the_chance_is_never_zero_and_is_highest_near_the_threshold():
    far_below, below, above, far_above = audit_chances(0.01, OneClassBatch.of([0, 0.49, 0.5, 1]))
    assert 0 < far_below < below < far_above < above < 1


@pytest.mark.parametrize(
    ("scores", "threshold"),
    [
        (RANDOM.beta(0.3, 10, len(IDS)), 0.8),
        (RANDOM.random(len(IDS)), 0.5),
        (RANDOM.normal(0.025, 0.002, len(IDS)), 0.03),
        (np.zeros(len(IDS)), 0.5),
    ],
)
def test_the_rate_is_about_the_share_of_unflagged_posts_for_very_different_models(
    scores, threshold
):
    audited = draw_audits(IDS, audit_chances(0.02, OneClassBatch.of(scores, threshold)))
    assert audited[scores < threshold].mean() == pytest.approx(0.02, rel=0.3)


def test_a_post_is_drawn_alike_in_any_batch():
    scores = RANDOM.random(300)
    together = draw_audits(IDS[:300], audit_chances(0.2, OneClassBatch.of(scores)))
    alone = [
        draw_audits([IDS[n]], audit_chances(0.2, OneClassBatch.of([scores[n]])))[0]
        for n in range(300)
    ]
    assert together.tolist() == alone
    assert 0 < sum(alone) < 300


def test_a_shadow_raises_the_chance_where_it_disagrees_but_at_most_to_twice_the_rate():
    alone = audit_chances(0.01, OneClassBatch.of([0, 0]))
    both = audit_chances(0.01, OneClassBatch.of([0, 0]), OneClassBatch.of([0, 0.99]))
    assert alone[0] == both[0] < both[1] <= 0.02


def test_the_decision_and_not_the_score_says_which_posts_get_a_flag_s_chance():
    at_the_threshold = OneClassBatch.of([0.5, 0.5])
    overruled = replace(OneClassBatch.of([0, 1]), over=np.array([[True], [False]]))
    flag_chance = audit_chances(0.01, at_the_threshold)[0]
    low_but_flagged, high_but_allowed = audit_chances(0.01, overruled)
    assert low_but_flagged == flag_chance
    assert high_but_allowed < flag_chance / 5


@pytest.mark.parametrize("threshold", [0.15, 0.4, 0.8])
def test_a_post_just_under_any_usual_threshold_has_twice_the_rate(threshold):
    (chance,) = audit_chances(0.001, OneClassBatch.of([threshold - 1e-6], threshold))
    assert chance == pytest.approx(0.002, rel=0.01)


def test_auditing_unreadable_posts_more_often_leaves_the_estimates_unbiased():
    """A tenth of the posts are unreadable, and they hold half of the abuse."""
    random, posts = np.random.default_rng(0), 40_000
    unreadable = np.arange(posts) < posts // 10
    abusive = random.random(posts) < np.where(unreadable, 0.27, 0.03)
    chance = audit_chances(0.005, OneClassBatch.of(np.zeros(posts)), at_least=50 * unreadable)
    alike = []  # the store's sums for one audit of each kind, and that kind's posts
    for unread, bad in product([False, True], repeat=2):
        rows = (unreadable == unread) & (abusive == bad)
        audit = read_audit(
            json.dumps(
                decision("p", 0.0, chance=chance[rows][0], unreadable=unread, language="sv")
            ).encode()
        )
        entry = CaseRecord(DecisionRecord.of(audit), VerdictRecord(0, 0, 0, ("insult",) * bad))
        alike.append((rows, *next(pair for pair in band_sums_of([entry]) if pair[0].class_ == ALL)))
    found = []
    for _ in range(400):
        drawn, bands = random.random(posts) < chance, defaultdict(list)
        for rows, key, sums in alike:
            bands[key.band].append(sums.times(int((drawn & rows).sum())))
        found.append(
            estimate({at: BandSums.total(each) for at, each in bands.items()})["prevalence"]
        )
    truth = abusive.mean()
    assert np.mean([interval.estimate for interval in found]) == pytest.approx(truth, rel=0.03)
    assert np.mean([interval.low < truth < interval.high for interval in found]) > 0.92
