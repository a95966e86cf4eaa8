import numpy as np
import pytest

from egotsr_ros.tracking.parts import STAGES, Parts

TABLE, ARM, PEG_IN_CUP, PEG_ON_TABLE, MUG = np.eye(5, dtype=np.float32)
ENDING = Parts(
    vectors=np.array([[PEG_IN_CUP] * 3 + [ARM] * 3]),
    usual=np.array([[0, 0, 0, 1, 1, 1]]),  # The demonstrations' arms end anywhere.
    absent=np.ones((1, 6)),
    stages=np.array([STAGES]),
)


@pytest.mark.parametrize(
    ("seen", "missing"),
    [
        ([TABLE, ARM, PEG_IN_CUP], 0),
        ([TABLE, ARM, PEG_IN_CUP, MUG], 0),
        ([TABLE, PEG_IN_CUP], 0),
        ([TABLE, ARM, PEG_ON_TABLE], 1),
    ],
)
def test_only_a_part_that_the_endings_share_can_be_missing(seen, missing):
    assert ENDING.missing(np.array(seen), STAGES) == missing


def test_one_example_that_does_not_show_the_object_lets_nothing_pass():
    vectors = np.array([[PEG_IN_CUP] * 3] * 7 + [[TABLE] * 3])
    parts = Parts(vectors, np.zeros((8, 3)), np.ones((8, 3)), np.full(8, STAGES))
    assert parts.missing(np.array([TABLE, PEG_ON_TABLE]), STAGES) == 1
