import numpy as np

from benchmarks.error_rates_by_group import COMMUNITIES, LANGUAGES, covered


def test_intervals_cover_the_truth_under_a_policy_overall_and_by_group():
    found = covered(weeks=12, posts=10_000, audit_rate=0.1, seed=0)
    for groups, least in ((["all"], 0.85), (COMMUNITIES, 0.9), (LANGUAGES, 0.9)):
        held = [week for (group, _), weeks in found.items() if group in groups for week in weeks]
        assert len(held) >= 30 * len(groups)
        assert np.mean(held) >= least
