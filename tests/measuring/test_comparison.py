import numpy as np
import pytest
from scipy import stats

from upstander.measuring.comparison import corrected_t_test, holm, rank


def test_holm_steps_down_and_never_lets_a_larger_p_overtake():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_the_corrected_test_is_the_paired_one_with_a_wider_variance():
    gaps = np.array([0.02, 0.01, 0.03, -0.01, 0.02])
    paired = stats.ttest_1samp(gaps, 0)
    assert corrected_t_test(gaps, 0) == pytest.approx(paired.pvalue)
    assert corrected_t_test(gaps, 0.25) == pytest.approx(2 * stats.t.sf(paired.statistic / 1.5, 4))


def test_repeated_folds_make_wilcoxon_significant_but_not_the_corrected_t_test():
    gaps = np.tile([0.03, 0.02, -0.015, 0.025, -0.01], 10)
    [pair] = rank({"a": 0.8 + gaps, "b": np.full(50, 0.8)}, test_to_train=0.25).pairs
    assert pair.wilcoxon_p < 0.001
    assert not pair.differ


def test_a_ranking_names_the_recipes_that_tie_with_the_best():
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 15))
    ranking = rank({"poor": 0.6 + noise[0], "good": 0.8 + noise[1], "best": 0.805 + noise[2]}, 0.25)
    assert ranking.best_first == ["best", "good", "poor"]
    assert ranking.tied_with("best") == ["best", "good"]
    assert ranking.friedman_p < 0.001


def test_identical_figures_do_not_differ():
    ranking = rank(dict.fromkeys("abc", (0.7, 0.8, 0.9)), 0.25)
    assert [(pair.corrected_t_p, pair.cohens_d) for pair in ranking.pairs] == [(1, 0)] * 3
