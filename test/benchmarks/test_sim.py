"""The simulator, run as a command so that its OpenGL library stays out of the test process."""

import csv
import subprocess
import sys
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

import av
import numpy as np
import pytest

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core import Frame, State
from egotsr_ros.workflows.monitor import Monitor

pytestmark = pytest.mark.skipif(
    not (find_spec("mujoco") and find_library("OSMesa")), reason="the simulator needs mujoco and libosmesa6"
)


def simulate(out, seed, *options):
    command = [sys.executable, "-m", "benchmarks.sim", "--out", str(out), "--seed", str(seed), "--fps", "1"]
    return subprocess.run([*command, *options], cwd=Path(__file__).parents[2], capture_output=True, text=True)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def frames(folder, index=0):
    with av.open(str(folder / f"episode_{index:03d}.mp4")) as video:
        return np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])


def toy_columns(image):
    """The median column of the strongly red, green and blue pixels."""
    rest = [np.delete(image, channel, axis=2).max(axis=2) for channel in range(3)]
    return np.array([np.median(np.nonzero(image[..., c] > 2.0 * rest[c] + 30)[1]) for c in range(3)])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    out = tmp_path_factory.mktemp("sim")
    result = simulate(out, 7)
    assert result.returncode == 0, result.stderr
    return out


def test_toys_go_from_the_mat_to_the_bin(recorded):
    images = frames(recorded)
    assert images.shape[1:] == (240, 320, 3)
    assert (toy_columns(images[0]) < 170).all()
    assert (toy_columns(images[-1]) > 195).all()


def test_truth_runs_from_0_to_1_and_agrees_with_the_annotations(recorded):
    truth, subtasks = rows(recorded / "truth.csv"), rows(recorded / "annotations.csv")
    completion = [float(row["completion"]) for row in truth]
    assert len(completion) == len(frames(recorded))
    assert completion[:2] == [0, 0] and completion[-3:] == [1, 1, 1]
    assert np.diff(completion).min() > -0.002
    assert [row["subtask"] for row in subtasks] == [
        f"put the {toy} in the bin" for toy in ("red cube", "green ball", "blue cylinder")
    ]
    for row in truth:
        done = sum(float(subtask["end"]) <= float(row["time"]) for subtask in subtasks)
        assert int(row["subtask_index"]) == min(done, 2)
        assert (float(row["completion"]) == 1) == (done == 3)


@pytest.mark.parametrize(("seed", "same"), [(7, True), (8, False)])
def test_the_seed_decides_the_episode(recorded, tmp_path, seed, same):
    assert simulate(tmp_path, seed).returncode == 0
    assert np.array_equal(frames(tmp_path), frames(recorded)) == same
    assert (rows(tmp_path / "truth.csv") == rows(recorded / "truth.csv")) == same


def test_a_folder_in_use_is_refused(recorded):
    result = simulate(recorded, 8)
    assert result.returncode == 2
    assert "is not empty" in result.stderr


def test_every_task_succeeds_and_every_failure_fails(tmp_path):
    assert simulate(tmp_path, 7, "--tasks", "all", "--retries", "1", "--failures", "7").returncode == 0
    episodes, truth = rows(tmp_path / "episodes.csv"), rows(tmp_path / "truth.csv")
    annotations = rows(tmp_path / "annotations.csv")
    assert [sum(row["episode"] == e["episode"] for row in annotations) for e in episodes[:4]] == [3, 3, 4, 5]
    assert len({episode["mishap"] for episode in episodes}) == 9
    for episode in episodes:
        completion = [float(row["completion"]) for row in truth if row["episode"] == episode["episode"]]
        succeeds = episode["mishap"] in ("", "retry")
        outcomes = {row["outcome"] for row in annotations if row["episode"] == episode["episode"]}
        assert (max(completion) == 1) == bool(episode["end"]) == (outcomes == {"success"}) == succeeds
        assert bool(episode["onset"]) == bool(episode["mishap"])
        if episode["mishap"] == "freeze":
            assert np.ptp(completion[-6:]) < 0.002
    assert (toy_columns(frames(tmp_path, 8)[-1]) > 195).sum() == 2, "a missed toy stays on the mat"
    assert frames(tmp_path, len(episodes) - 1)[-1].std(axis=(0, 1)).max() < 20, "the lens is covered"


def test_a_shift_changes_the_picture_and_not_what_happens(recorded, tmp_path):
    assert simulate(tmp_path, 7, "--shift").returncode == 0
    assert rows(tmp_path / "truth.csv") == rows(recorded / "truth.csv")
    assert abs(frames(tmp_path).mean() / frames(recorded).mean() - 1) > 0.15


def test_the_demo_s_judge_stops_where_the_simulator_does(tmp_path):
    """The arm goes on to put the later toys in the bin, which must earn nothing."""
    options = ("--failures", "3", "--kinds", "missed", "wrong", "undone", "--fps", "2")
    assert simulate(tmp_path, 7, *options).returncode == 0
    monitor, truth = Monitor.load(DEMO_JUDGE, "cpu"), rows(tmp_path / "truth.csv")
    for index in (1, 2, 3):
        tracker = monitor.start(monitor.tasks[0])
        found = [tracker.update(Frame(at / 2, image)) for at, image in enumerate(frames(tmp_path, index))]
        true = [float(row["completion"]) for row in truth if row["episode"] == f"episode_{index:03d}"]
        assert np.abs(np.array([estimate.completion for estimate in found]) - true).mean() < 0.07
        assert State.DONE not in [estimate.state for estimate in found]
        assert found[-1].state in (State.STALLED, State.REGRESSING)


def test_a_pose_out_of_reach_gets_a_straight_arm():
    from benchmarks.sim.episode import Episode

    episode = Episode(0, 194, "stack", "dropped")
    assert list(episode.run(1)) and episode.truth.completion < 1


def test_a_knocked_vase_leaves_the_table_and_fails_a_finished_task():
    from benchmarks.sim.episode import Episode

    kept, knocked = Episode(0, 0, "toys", vase=True), Episode(0, 0, "toys", "knocked")
    for episode in (kept, knocked):
        list(episode.run(1))
    moved = [abs(one.world.data.body("vase").xpos[0] + 0.2) for one in (kept, knocked)]
    assert moved[0] < 0.001 and moved[1] > 0.3
    assert kept.succeeded and knocked.truth.completion == 1 and not knocked.succeeded
