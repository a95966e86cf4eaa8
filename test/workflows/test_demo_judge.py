"""The shipped judge on its real base model. It is also the stored example of checkpoint version 1."""

import json

import numpy as np
import pytest

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core import Frame, State
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.workflows.monitor import Monitor

LANDINGS = (5.56, 10.75, 15.86)
"""When the simulator saw each toy lie in the bin."""


@pytest.fixture(scope="module")
def follow():
    monitor = Monitor.load(DEMO_JUDGE, "cpu")

    def follow(frames):
        tracker = monitor.start(monitor.tasks[0])
        return [tracker.update(frame) for frame in frames]

    return follow


@pytest.fixture(scope="module")
def frames():
    (episode,) = open_episodes(DEMO_EPISODE)
    return list(episode.frames(rate=1))


def test_a_version_1_checkpoint_follows_the_true_progress(follow, frames):
    """When the demo gets a newer format, move this checkpoint beside the test."""
    assert json.loads((DEMO_JUDGE / "judge.json").read_text())["version"] == 1
    estimates = follow(frames)
    truth = np.interp([frame.time for frame in frames], (1, *LANDINGS), np.linspace(0, 1, 4))
    assert [estimate.completion for estimate in estimates] == pytest.approx(truth, abs=0.08)
    done = [estimate.time for estimate in estimates if estimate.state is State.DONE]
    assert done[0] == pytest.approx(LANDINGS[-1], abs=2) and done[-1] == frames[-1].time


@pytest.mark.parametrize("grey", [8, 128, 250])
def test_a_covered_lens_is_unsure_and_the_judge_recovers(follow, frames, grey):
    last = frames[-1].image
    cover = np.random.default_rng(0).normal(grey, 3, last.shape).clip(0, 255).astype(np.uint8)
    estimates = follow(Frame(time, image) for time, image in enumerate([last, cover, last, last]))
    assert [estimates[1].state, estimates[3].state] == [State.UNSURE, State.DONE]
