from types import SimpleNamespace

import numpy as np
import pytest

from egotsr_ros.core import State
from egotsr_ros.judges.head.evidence import LEVELS, HeadEvidence, Scores
from egotsr_ros.judges.landmarks import STAGES, Landmarks
from egotsr_ros.judges.scenes import Scenes
from egotsr_ros.tracking import Tracker, TrackerConfig

TABLE, ARM, PEG_IN_CUP, PEG_ON_TABLE, MUG = np.eye(5, dtype=np.float32)
ENDING = Landmarks(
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
def test_only_a_landmark_that_the_endings_share_can_be_missing(seen, missing):
    assert ENDING.missing(np.array(seen), STAGES) == missing


def test_one_example_that_does_not_show_the_object_lets_nothing_pass():
    vectors = np.array([[PEG_IN_CUP] * 3] * 7 + [[TABLE] * 3])
    landmarks = Landmarks(vectors, np.zeros((8, 3)), np.ones((8, 3)), np.full(8, STAGES))
    assert landmarks.missing(np.array([TABLE, PEG_ON_TABLE]), STAGES) == 1


@pytest.mark.parametrize("hz", [10, 30, 100])
def test_landmarks_are_checked_about_five_times_a_second_however_fast_the_camera(hz):
    stages = []
    landmarks = SimpleNamespace(
        compare=lambda seen, stage: stages.append(stage) or ENDING.compare(seen, STAGES), backdrop=None
    )
    source = HeadEvidence(None, 0, Scenes(np.zeros((1, 1)), 1), landmarks)
    tracker, states = Tracker(source, TrackerConfig(seconds=10, missing_at_end_above=0.5)), []
    for index in range(2 * hz):
        seen = np.array([TABLE, PEG_IN_CUP if index < hz else PEG_ON_TABLE])
        scores = Scores(np.full((1, 1, len(LEVELS) + 1), 9.0))
        frame = SimpleNamespace(values=scores, descriptor=np.zeros(1), blank=False, patches=seen)
        states.append(tracker.follow(index / hz, [frame]).state)
    assert stages.count(STAGES) == pytest.approx(10, abs=1)
    assert states[hz - 1] is State.DONE and State.DONE not in states[hz + hz // 5 :]
