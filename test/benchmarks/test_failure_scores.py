from dataclasses import replace

import numpy as np
import pytest
from support.scenes import scene

from benchmarks.failures.scores import Run, score
from benchmarks.failures.trials import Truth, derived
from egotsr_ros.core import Progress, State, Task
from egotsr_ros.data.shards import ShardConfig, write_shards

STATES = {"a": State.ADVANCING, "s": State.STALLED, "r": State.REGRESSING, "u": State.UNSURE, "d": State.DONE}


def run(states, onset=None, end=None):
    """One letter a second."""
    estimates = [Progress(time, 0.5, 0.9, STATES[letter], 1) for time, letter in enumerate(states)]
    return Run(Truth("some", [0.45] * len(states), [1] * len(states), onset, end), estimates)


@pytest.mark.parametrize(
    ("states", "caught", "false_alarm"),
    [
        ("aaaaaaas", True, False),
        ("aaaaaaaas", False, False),
        ("asaaaaaa", False, True),
        ("aaara", True, False),
        ("aaauu", True, False),
        ("aaadsss", False, False),
    ],
)
def test_an_alarm_counts_only_within_five_seconds_of_the_onset(states, caught, false_alarm):
    assert (run(states, onset=2).caught, run(states, onset=2).false_alarm) == (caught, false_alarm)


def test_the_figures_of_a_small_set():
    successes = [run("aaad", end=3), run("aaaaaad", end=3), run("asad", end=3), run("daaa", end=3)]
    figures = score([*successes, run("aas", onset=1), run("aad", onset=1), run("aaa")])
    assert figures["false_done"] == 0.333 and figures["done_in_time"] == 0.5
    assert figures["failure_f1"] == 0.5 and figures["false_alarms"] == 0.25
    assert figures["completion_error"] == 0.05 and figures["calibration_error"] == 0.1


def test_frames_that_nobody_could_see_are_left_out():
    seen = run("aa")
    covered = replace(seen, truth=Truth("covered", [0.5, None], [1, -1], 1))
    assert (score([covered])["completion_error"], score([covered])["right_subtask"]) == (0, 1)


def test_derived_trials_show_what_their_truth_says(tmp_path):
    shards = write_shards([scene("one")], tmp_path / "shards", ShardConfig(workers=1))
    (record,) = shards.episodes("all")
    trials = list(derived(record, shards.images(record), [Task(record.task), Task("pull it")]))
    assert [trial.truth.end is not None for trial in trials] == [True, True, False, False, False, False]
    assert trials[-1].task == Task("pull it")
    for trial in trials[:-1]:
        seen = [(np.nonzero(frame.image[60, :, 0] > 200)[0].mean() - 10) / 140 for frame in trial.frames]
        assert seen == pytest.approx(trial.truth.completion, abs=0.08)
