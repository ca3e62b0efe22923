"""The hash tables of the compiled loops, where their keys collide."""

from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from upstander.schemas.card import Weighting
from upstander.scoring.features.weighting import Found, Windows, weigh
from upstander.text.kernels.keys import MISSING, KeyTable


@settings(max_examples=100, deadline=None, derandomize=True)
@given(tops=st.lists(st.integers(1, 99), max_size=80), low=st.sampled_from([0, 2**31, 2**32 - 1]))
def test_keys_that_all_want_one_bucket_are_found_at_their_first_places(tops, low):
    def keys(numbers):
        return np.array([number << 40 | low for number in numbers], np.uint64)

    expected = [tops.index(top) if top in tops else MISSING for top in range(1, 100)]
    assert KeyTable(keys(tops)).find(keys(range(1, 100))).tolist() == expected


def test_columns_that_share_a_bucket_are_counted_apart_in_windows_that_overlap():
    columns = np.random.default_rng(0).integers(0, 50, 9000) * 2**16 - 1  # -1 is MISSING
    starts, ends = np.array([0, 10, 5, 30]), np.array([20, 9000, 5, 60])
    found = Found(columns, np.arange(9000), np.arange(9001))
    rows = weigh(found, Windows(np.arange(4), starts, ends), Weighting(), np.empty(0, np.float32))
    for window, (start, end) in enumerate(zip(starts, ends, strict=True)):
        row = slice(*rows.first[window : window + 2])
        expected = Counter(column for column in columns[start:end] if column != MISSING)
        assert list(zip(rows.columns[row], rows.values[row], strict=True)) == [*expected.items()]
