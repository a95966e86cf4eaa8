"""Stages from drawn demonstrations, whose events are known."""

from dataclasses import replace

import numpy as np
import pytest
from support.scenes import scene

from egotsr_ros.calibration.events import Run, stage_ends
from egotsr_ros.calibration.stages import spaced_stages, take_hints
from egotsr_ros.core import EgotsrError, Segment
from egotsr_ros.core.task import Stages
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.tracking.subtasks import Subtasks

PHASES = np.linspace(0, 1, 61)


def run(*paths, gripper=None):
    """Each path is a soft spot's column at some phases. Each spot has its own rows."""
    pictures = np.zeros((len(PHASES), 24, 32, 3))
    for row, path in enumerate(paths):
        columns = np.interp(PHASES, *zip(*path, strict=True))
        spots = 250 * np.exp(-0.5 * ((np.arange(32) - columns[:, None]) / 1.5) ** 2)
        pictures[:, 4 * row : 4 * row + 3] = spots[:, None, :, None]
    joints = {} if gripper is None else {"gripper": 1.0 * ((gripper[0] < PHASES) & (gripper[1] > PHASES))}
    return Run(PHASES, pictures.reshape(len(PHASES), -1, 3).astype(np.uint8), joints)


STEADY = [(0, 4), (1, 28)]
PAUSING = [(0, 4), (0.3, 15), (0.45, 15), (1, 28)]


@pytest.mark.parametrize("count", [2, 3, 5])
def test_several_objects_give_a_stage_each(count):
    ends = np.arange(1, count + 1) / count
    paths = [[(end - 0.08, 4), (end, 28)] for end in ends]
    assert stage_ends([run(*paths)] * 4) == pytest.approx(ends[:-1], abs=0.03)


def test_one_object_is_cut_where_the_robot_slows_down():
    assert stage_ends([run(PAUSING)] * 4) == pytest.approx([0.45], abs=0.03)


def test_one_steady_motion_stays_one_stage_even_if_one_run_pauses():
    assert stage_ends([run(STEADY)] * 4) == []
    assert stage_ends([run(PAUSING), *[run(STEADY)] * 3]) == []


@pytest.mark.parametrize("path", [STEADY, PAUSING])
def test_the_gripper_s_signal_says_exactly_where(path):
    assert stage_ends([run(path, gripper=(0.36, 0.9))] * 4) == pytest.approx([0.36], abs=0.01)


def test_a_gripper_that_never_moves_says_nothing():
    assert stage_ends([run(STEADY, gripper=(2, 2))] * 4) == []


@pytest.mark.parametrize(("annotated", "kept"), [(1, 0), (2, 0), (3, 3)])
def test_a_few_annotated_episodes_are_examples_and_most_are_labels(annotated, kept):
    steps = (Segment("go", 0, 3), Segment("park", 3, 9))
    episodes = [replace(scene(f"e{n}"), subtasks=steps if n < annotated else ()) for n in range(4)]
    bare, hints = take_hints(episodes)
    assert sum(bool(one.subtasks) for one in bare) == kept
    assert sum(bool(one.subtasks) for one in hints.episodes.values()) == annotated - kept


def test_ends_that_the_judge_cannot_tell_apart_still_rise():
    assert spaced_stages("abcde", [0.0, 0.5, 0.5, 1.0]).ends == (0.02, 0.5, 0.52, 0.98)
    with pytest.raises(EgotsrError, match="must rise"):
        Stages(("a", "b"), (1.2,))


@pytest.mark.parametrize(("count", "index"), [(2, 1), (3, 0)])
def test_ends_count_only_for_as_many_names(count, index):
    subtasks = Subtasks(count, TrackerConfig(), ends=[0.2])
    subtasks.update(0, 0.25, None)
    assert subtasks.index == index
