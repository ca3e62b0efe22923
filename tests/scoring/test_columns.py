import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from upstander.schemas.card import CategoryColumn, NumberColumn
from upstander.scoring.features.blocks import column_matrix

COLUMNS = (
    NumberColumn(name="age", fill=14, centre=10, scale=2),
    CategoryColumn(name="friends", values=("1", "3 or more")),
)


def test_a_value_means_the_same_from_a_file_as_from_json():
    rows = [
        {"age": 16.0, "friends": 1.0},
        {"age": "16", "friends": "1"},
        {"age": 16, "friends": True},
    ]
    assert column_matrix(COLUMNS, rows).tolist() == [[3, 1, 0]] * 3
    assert column_matrix(COLUMNS, [{"age": "Yes", "friends": " 3 OR MORE"}]).tolist() == [
        [-4.5, 0, 1]
    ]


def test_missing_and_unknown_values_are_filled_in():
    rows = [None, {}, {"age": float("nan"), "friends": "many"}, {"age": "old", "friends": None}]
    assert column_matrix(COLUMNS, rows).tolist() == [[2, 0, 0]] * 4


@settings(derandomize=True)
@given(st.none() | st.booleans() | st.floats() | st.integers() | st.text())
def test_no_value_raises_or_overflows(value):
    assert np.isfinite(column_matrix(COLUMNS, [{"age": value, "friends": value}])).all()
