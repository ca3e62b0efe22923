import numpy as np
import pytest
from scipy.sparse import csr_matrix

from upstander.schemas.errors import UpstanderError
from upstander.scoring.bundles.trees import Forest

LEAVES = [[-1, 0, 0, 0], [-1, 1, 0, 0]]
STUMP = {  # input 1 at most 0.5 goes left, but zero goes right
    "trees.roots": np.array([0]),
    "trees.nodes": np.array([[1, 1, 2, 2], *LEAVES]),
    "trees.thresholds": np.array([0.5, 0, 0]),
    "trees.leaves": np.array([[-1.0], [2.0]]),
    "trees.sum": np.array([0]),
}


def test_a_row_takes_the_branch_for_its_value():
    rows = csr_matrix([[9, 0.5], [0, 0.6], [0, 0], [0, -3]])
    assert Forest(STUMP, inputs=2, outputs=1).predict(rows).tolist() == [[-1], [2], [2], [-1]]


@pytest.mark.parametrize(
    ("name", "damaged"),
    [
        ("nodes", [[1, 0, 2, 2], *LEAVES]),  # a loop
        ("nodes", [[1, 1, 3, 2], *LEAVES]),  # no such node
        ("nodes", [[2, 1, 2, 2], *LEAVES]),  # no such input
        ("nodes", [[1, 1, 2, 2], LEAVES[0], [-1, 2, 0, 0]]),  # no such leaf
        ("roots", [3]),
        ("thresholds", [0.5]),
        ("leaves", [[np.nan], [2.0]]),
        ("leaves", [[1.0, 1.0], [2.0, 2.0]]),
        ("sum", [7]),
    ],
)
def test_arrays_that_could_loop_or_overrun_are_refused(name, damaged):
    with pytest.raises(UpstanderError, match="damaged"):
        Forest(STUMP | {f"trees.{name}": np.array(damaged)}, inputs=2, outputs=1)
