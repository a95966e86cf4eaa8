from dataclasses import replace

import numpy as np
import pytest
from support.scenes import crossing, scene

from egotsr_ros.calibration.shard_stages import as_hints, find_stages
from egotsr_ros.core import Segment, SourceError
from egotsr_ros.data.shards import ShardConfig, ShardSet, write_shards
from egotsr_ros.data.shards.stages import FILE, write_stages
from egotsr_ros.training.vlm.recipe import Recipe
from egotsr_ros.training.vlm.sampler import Sampler

GRASPS = (4.0, 4.6, 5.0, 4.3, 5.3, 4.8)


def staged(folder, episodes):
    config = ShardConfig(validation=0.2, test=0, workers=1)
    finish = lambda made: write_stages(made.path, find_stages(made, episodes))  # noqa: E731
    return write_shards(episodes, folder / "shards", config, finish=finish)


def steady(count=6):
    return [scene(f"episode {number}", crossing(moving=24 + number)) for number in range(count)]


def test_each_episode_is_cut_where_its_own_gripper_closes(tmp_path):
    episodes = [
        replace(one, joints=lambda times, at=at: {"gripper": 1.0 * (np.array(times) > at)})
        for one, at in zip(steady(), GRASPS, strict=True)
    ]
    shards = staged(tmp_path, episodes)
    assert [shards.stages[one.name][0].end for one in episodes] == pytest.approx(GRASPS, abs=0.2)
    assert [step.text for step in shards.stages["episode 0"]] == ["step 1 of 2", "step 2 of 2"]
    assert not any(one.subtasks or shards.skeleton(one) for one in shards.episodes())
    assert list(as_hints(shards).episodes) == [one.name for one in shards.episodes("validation")]


def test_one_steady_motion_with_unreadable_joints_stays_one_stage(tmp_path):
    def unreadable(times):
        raise SourceError("the table is cut short")

    assert not staged(tmp_path, [replace(one, joints=unreadable) for one in steady()]).stages


def test_one_annotated_episode_gives_the_others_a_skeleton_that_training_asks_about(tmp_path):
    first, *rest = steady()
    shards = staged(tmp_path, [replace(first, subtasks=(Segment("go", 0, 4), Segment("park", 4, 11))), *rest])
    assert {shards.skeleton(one) for one in shards.episodes()} == {("go", "park")}
    assert shards.stages["episode 5"][0].end == pytest.approx(4.6, abs=0.3)
    sampler, rng = Sampler(shards, Recipe()), np.random.default_rng(0)
    drawn = [one for _ in range(60) for one in sampler.draw("longtag", rng)]
    assert {one.task.subtasks for one in drawn if one.question == "pair"} == {(), ("go", "park")}
    asked = [(one.label, *one.ids[0][:2]) for one in drawn if one.task.instruction == "go"]
    found = [
        (not label, frame / 3 > shards.stages[name][0].end - 0.01)
        for label, name, frame in asked
        if name in shards.stages
    ]
    assert len(set(found)) == 2 and all(yes == past for yes, past in found)


def test_two_boundaries_never_share_one_closing_of_the_gripper(tmp_path):
    first, *rest = (
        replace(one, joints=lambda times: {"gripper": 1.0 * (np.array(times) > 5)}) for one in steady()
    )
    steps = Segment("go", 0, 4.5), Segment("grasp", 4.5, 5.3), Segment("park", 5.3, 11)
    shards = staged(tmp_path, [replace(first, subtasks=steps), *rest])
    assert min(step.end - step.start for own in shards.stages.values() for step in own) > 0


def test_a_damaged_file_of_stages_is_named(tmp_path):
    (staged(tmp_path, steady(3)).path / FILE).write_text("[1]")
    with pytest.raises(SourceError, match=f"{FILE} is damaged"):
        _ = ShardSet.open(tmp_path / "shards").stages
