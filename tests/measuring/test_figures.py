from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from upstander.measuring.figures import (
    ConfusionMatrix,
    ThresholdSweep,
    average_precision,
    recall_at,
    roc_auc,
)


def test_weighted_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    abusive, flagged, weights = (
        random.random(200) < 0.3,
        random.random(200) < 0.4,
        random.random(200),
    )
    ours = ConfusionMatrix.of(abusive, flagged, weights)
    theirs = metrics.precision_recall_fscore_support(abusive, flagged, sample_weight=weights)
    assert (ours.precision, ours.recall, ours.f1) == pytest.approx([each[1] for each in theirs[:3]])
    assert ours.false_alarm_rate == pytest.approx(1 - theirs[1][0])
    assert ours.overturn_rate == pytest.approx(1 - ours.precision)


def test_ranking_figures_agree_with_scikit_learn_on_ties_and_on_weights_of_zero():
    random = np.random.default_rng(0)
    abusive, weights = random.random(300) < 0.3, random.poisson(size=300)
    scores = (random.random(300) + 0.3 * abusive).round(1)
    theirs = (metrics.roc_auc_score, metrics.average_precision_score)
    assert [figure(abusive, scores, weights) for figure in (roc_auc, average_precision)] == (
        pytest.approx([figure(abusive, scores, sample_weight=weights) for figure in theirs])
    )


def test_a_figure_with_nothing_to_divide_by_is_none():
    harmless = ConfusionMatrix.of([False, False], [False, False])
    assert (harmless.precision, harmless.recall, harmless.false_alarm_rate) == (None, None, 0)
    for figure in (roc_auc, average_precision):
        assert figure([0, 0], [0.1, 0.2]) is None


@pytest.mark.parametrize(
    "figure", [roc_auc, average_precision, partial(recall_at, false_alarm_rate=0.3)]
)
def test_a_weight_counts_as_that_many_posts(figure):
    abusive, scores, weights = [1, 0, 1, 0], [0.9, 0.7, 0.5, 0.1], [1, 2, 3, 9]
    repeated = figure(np.repeat(abusive, weights), np.repeat(scores, weights))
    assert figure(abusive, scores, weights=weights) == pytest.approx(repeated)
    assert figure(abusive, scores) != pytest.approx(repeated)


def test_recall_at_a_false_alarm_rate_never_splits_a_tie():
    abusive, scores = [1, 1, 0, 1, 0], [0.9, 0.5, 0.5, 0.3, 0.1]
    assert [recall_at(abusive, scores, rate) for rate in (0, 0.4, 0.5)] == [1 / 3, 1 / 3, 1]


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1)), min_size=1, max_size=20))
def test_each_threshold_of_a_sweep_gives_the_counts_beside_it(rows):
    abusive, scores = map(np.array, zip(*rows, strict=True))
    sweep = ThresholdSweep.of(abusive, scores)
    outcomes = [ConfusionMatrix.of(abusive, scores >= threshold) for threshold in sweep.thresholds]
    assert [outcome.true_positives for outcome in outcomes] == sweep.true_positives.tolist()
    assert [outcome.false_positives for outcome in outcomes] == sweep.false_positives.tolist()
