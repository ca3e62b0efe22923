from datetime import UTC, datetime

import numpy as np
import pytest

from tests.trainer.samples import dataset, labelled_posts
from upstander.schemas.errors import UpstanderError
from upstander.trainer.dataset import folds_in_time, grouped_folds, hold_out, stratified_folds

POSTS = labelled_posts(200)
POSTS += [(f"@sam {text.upper()}! https://example.com/{n}", c) for n, (text, c) in enumerate(POSTS)]
TIMES = [datetime.fromtimestamp(second, UTC) for second in range(400)]
DATA = dataset(POSTS, groups=[f"g{n % 13}" for n in range(400)], times=TIMES)
SPLITS = {
    "hold out": lambda: [hold_out(DATA, 0.3, seed=0)],
    "stratified": lambda: stratified_folds(DATA, 5, seed=0),
    "grouped": lambda: grouped_folds(DATA, 5, seed=0),
    "in time": lambda: folds_in_time(DATA, 4),
}


@pytest.mark.parametrize("way", SPLITS)
def test_a_post_and_its_retweet_are_never_on_both_sides(way):
    for rest, held in SPLITS[way]():
        assert len(rest)
        assert len(held)
        assert not set(rest % 200) & set(held % 200)


def test_stratified_folds_hold_each_row_once_and_each_class_evenly():
    held = [rows for _, rows in stratified_folds(DATA, 5, seed=0)]
    assert sorted(np.concatenate(held)) == list(range(400))
    assert [np.bincount(DATA.strata[rows]).tolist() for rows in held] == [[20, 20, 40]] * 5


def test_no_group_is_on_both_sides():
    for rest, held in grouped_folds(DATA, 5, seed=0):
        assert not set(DATA.groups[rest]) & set(DATA.groups[held])


def test_training_rows_come_before_the_rows_that_judge_them():
    assert [rest.max() < held.min() for rest, held in folds_in_time(DATA, 4)] == [True] * 4


def test_too_few_groups_and_missing_times_are_named():
    with pytest.raises(UpstanderError, match="13 groups, too few for 20 folds"):
        grouped_folds(DATA, 20, seed=0)
    with pytest.raises(UpstanderError, match="200 of the rows have no time"):
        folds_in_time(dataset(labelled_posts(200)), 4)
