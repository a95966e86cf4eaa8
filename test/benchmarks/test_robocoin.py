from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.scenes import scene

from benchmarks.plans.robocoin.scores import same_by_embedding, task_scores
from benchmarks.plans.robocoin.shards import with_wrong_pictures
from benchmarks.plans.robocoin.tasks import Recording, choose_instruction, lessons, split, tidy
from egotsr_ros.core import Frame, Segment
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.reports.steps import same_step


def recording(name, instruction, *subtasks):
    return Recording(name, name.split("_")[0], instruction, subtasks, Path())


def test_subtasks_lose_marks_and_hands_and_follow_the_instruction():
    given = ["Place the fig in the tin", "null", "End", "Grasp the nut with left gripper", "Abnormal"]
    given += ["Grasp the fig.", "Grasp the nut with the right gripper"]
    steps = tidy(given, "Put the nut and the fig away")
    assert steps == ("grasp the nut", "grasp the fig", "place the fig in the tin")


def test_the_instruction_is_the_one_like_the_name():
    assert choose_instruction("Pick up the fig\nPlace the fig\n", "arm_put_the_fig_b") == "Place the fig"


def test_recordings_of_one_task_stay_in_one_split():
    alike = [
        recording("arm_fig_a", "store a fig", "lift the fig"),
        recording("hand_fig_b", "tidy up", "push the fig"),
        recording("arm_desk", "Tidy up.", "wipe the desk"),
        recording("arm_other", "make it shine", "wipe the desk"),
    ]
    others = [recording(f"arm_thing{n}", f"wave {n}", f"wave flag{n}") for n in range(23)]
    splits = split([alike[0], alike[3], *others, alike[2], alike[1]])
    assert {name: len(tasks) for name, tasks in splits.items()} == {"train": 16, "validation": 2, "test": 6}
    assert set(alike) in [set(task) for tasks in splits.values() for task in tasks]


def test_a_task_counts_once_however_many_recordings_it_has():
    tasks = [[recording(name, "wave", "wave") for name in names] for names in ("abcd", "e", "f")]
    plans = {"a": ["wave"], "b": [], "c": [], "d": [], "e": ["wave"]}
    assert task_scores(tasks, plans, same_step) == [25, 100]


def test_a_close_embedding_does_not_make_two_actions_one():
    assert same_by_embedding(lambda *_: 0.9, "grasp the mug", "pick up the cup")
    assert not same_by_embedding(lambda *_: 0.9, "grasp the mug", "place the mug")
    assert not same_by_embedding(lambda *_: 0.1, "grasp the mug", "grasp the saw")


def test_only_short_plans_are_learnt_and_each_step_once():
    short = recording("arm_a", "store it", "grasp the fig", "lift the ripe fig", "place the fig")
    long = recording("arm_b", "wave", *(f"wave flag{n}" for n in range(7)))
    assert [one.subtasks for one in lessons([short, long])] == [("grasp the fig", "place the fig")]


def test_the_swapped_copy_opens_with_another_task_s_picture(tmp_path):
    dark = scene("dark", subtasks=(Segment("go", 0, 4), Segment("park", 4, 9)))
    light = replace(
        dark, name="light", reader=lambda *_: (Frame(f.time, 255 - f.image) for f in dark.frames(1))
    )
    shards = write_shards([dark, light], tmp_path / "test", ShardConfig(rate=1, workers=1))
    before, after = (
        {one.name: np.mean(next(iter(each.images(one)))) for one in each.episodes("all")}
        for each in (shards, with_wrong_pictures(shards))
    )
    assert abs(before["dark"] - before["light"]) > 10
    assert after == pytest.approx({"dark": before["light"], "light": before["dark"]}, abs=1)
