"""A stored checkpoint of each format version, on its real base model, with an episode that it never saw."""

import json
from pathlib import Path

import numpy as np
import pytest

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.core import Frame, State
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.workflows.monitor import Monitor

FIRST = Path(__file__).parent / "version1"
STORED = {
    1: (FIRST, FIRST / "episode.mp4", (5.56, 10.75, 15.86)),
    2: (DEMO_JUDGE, DEMO_EPISODE, (4.77, 8.72, 12.55)),
}
"""With the times at which the simulator saw each toy lie in the bin.

When the demo gets a newer format, copy its judge and episode beside this test.
"""


@pytest.fixture(scope="module", params=STORED)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def follow(version):
    monitor = Monitor.load(STORED[version][0], "cpu")

    def follow(frames):
        tracker = monitor.start(monitor.tasks[0])
        return [tracker.update(frame) for frame in frames]

    return follow


@pytest.fixture(scope="module")
def frames(version):
    (episode,) = open_episodes(STORED[version][1])
    return list(episode.frames(rate=1))


def test_a_stored_checkpoint_follows_the_true_progress(version, follow, frames):
    folder, _, landings = STORED[version]
    assert json.loads((folder / "judge.json").read_text())["version"] == version
    estimates = follow(frames)
    truth = np.interp([frame.time for frame in frames], (1, *landings), np.linspace(0, 1, 4))
    assert [estimate.completion for estimate in estimates] == pytest.approx(truth, abs=0.08)
    done = [estimate.time for estimate in estimates if estimate.state is State.DONE]
    assert done[0] == pytest.approx(landings[-1], abs=2) and done[-1] == frames[-1].time


@pytest.mark.parametrize("grey", [8, 128, 250])
def test_a_covered_lens_is_unsure_and_the_judge_recovers(follow, frames, grey):
    last = frames[-1].image
    cover = np.random.default_rng(0).normal(grey, 3, last.shape).clip(0, 255).astype(np.uint8)
    estimates = follow(Frame(time, image) for time, image in enumerate([last, cover, last, last]))
    assert [estimates[1].state, estimates[3].state] == [State.UNSURE, State.DONE]
