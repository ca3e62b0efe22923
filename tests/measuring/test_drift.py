import numpy as np

from upstander.measuring.drift import RecentTraffic, score_counts


def test_drift_is_absent_then_low_then_high_once_the_traffic_changes():
    random = np.random.default_rng(0)
    reference = score_counts(random.beta(1, 8, 5000)) / 5000
    recent = RecentTraffic()
    recent.add(random.beta(1, 8, 10), words=0, unknown_words=0)
    assert (recent.score_drift(reference), recent.unknown_word_share()) == (None, None)
    for _ in range(100):
        recent.add(random.beta(1, 8, 10_000), words=1000, unknown_words=50)
    assert recent.score_drift(reference) < 0.02
    for _ in range(10):
        recent.add(random.beta(2, 4, 10_000), words=1000, unknown_words=400)
    assert recent.score_drift(reference) > 0.25
    assert 0.35 < recent.unknown_word_share() < 0.4
