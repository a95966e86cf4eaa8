"""Made-up features that turn steadily as a task goes on, for the peers' benchmark."""

import numpy as np
import pytest

from benchmarks.peers.episodes import Demonstration, thinned
from egotsr_ros.core import Outcome
from egotsr_ros.data.shards import EpisodeRecord

FRAMES = 30
RECORD = EpisodeRecord(
    name="episode",
    task="turn",
    camera="camera",
    split="train",
    outcome=Outcome.SUCCESS,
    subtasks=(),
    times=tuple(number / 3 for number in range(FRAMES)),
    first=0,
    last=FRAMES - 1,
    completion=tuple(np.linspace(0, 1, FRAMES).tolist()),
    subtask_index=(-1,) * FRAMES,
)


def run(seed=99, columns=64):
    waves = np.cos(np.outer(RECORD.completion, np.linspace(1, 12, columns)) + np.arange(columns))
    return (waves + np.random.default_rng(seed).normal(0, 0.05, waves.shape)).astype(np.float32)


def demonstrations(columns=64):
    chosen = [thinned(RECORD, number) for number in range(12)]
    return [Demonstration(RECORD, frames, run(seed, columns)[frames]) for seed, frames in enumerate(chosen)]


def assert_causal(follow, columns=64):
    def series(count):
        reading = follow(run(columns=columns)[:count])
        found = (reading.completion, *reading.finished, *reading.succeeded)
        return np.array([one[:12] for one in found if one is not None])

    assert series(12) == pytest.approx(series(FRAMES), abs=1e-4)
