"""The benchmark's training of LeRobot's classifier and SARM, on made-up features."""

import numpy as np
import pytest

pytest.importorskip("lerobot")

from support.peers import RECORD, assert_causal, demonstrations, run

from benchmarks import sarm
from benchmarks.peers import lerobot_models
from benchmarks.peers.features import CHANNELS, DINO_COLUMNS


def test_the_classifier_scores_the_ending_above_earlier_frames():
    follow = lerobot_models.dino_classifier(demonstrations(CHANNELS))
    for score in follow(run(columns=CHANNELS)).finished:
        assert score[:20].max() < 0 < score[-1]
    assert_causal(follow, CHANNELS)


@pytest.mark.parametrize("joints", [0, 3])
def test_sarm_learns_completion_from_no_later_frame(joints, monkeypatch):
    monkeypatch.setattr(sarm, "STEPS", 60)
    columns = DINO_COLUMNS + joints
    follow = lerobot_models.sarm(demonstrations(columns))
    assert np.abs(follow(run(columns=columns)).completion - RECORD.completion).mean() < 0.1
    assert_causal(follow, columns)
