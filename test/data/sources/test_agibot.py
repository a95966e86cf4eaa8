import json
import shutil

import pytest
from support.recordings import numbered, numbers, write_video

from egotsr_ros.core import Segment, SourceError
from egotsr_ros.data.sources import Selection, open_episodes


@pytest.fixture
def world(tmp_path):
    actions = [
        {"start_frame": 15, "end_frame": 30, "action_text": "Place the onion.", "skill": "Place"},
        {"start_frame": 3, "end_frame": 15, "action_text": "Pick up the onion.", "skill": "Pick"},
    ]
    infos = [
        {"episode_id": number, "task_name": "Shop", key: {"action_config": actions}}
        for number, key in ((648642, "label_info"), (648649, "lable_info"), (648700, "label_info"))
    ]
    (tmp_path / "task_info").mkdir()
    (tmp_path / "task_info/task_327.json").write_text(json.dumps(infos))
    for number in (648642, 648649):
        for camera, first in (("head_color", 0), ("hand_left_fisheye_color", 100)):
            write_video(tmp_path / f"observations/327/{number}/videos/{camera}.mp4", numbered(30, first), 30)
    return tmp_path


@pytest.mark.parametrize(
    ("folder", "count"), [("", 2), ("observations/327", 2), ("observations/327/648649", 1)]
)
def test_task_info_gives_tasks_and_subtasks(world, folder, count):
    episodes = open_episodes([world / folder])
    assert [episode.name for episode in episodes] == ["327/648642", "327/648649"][-count:]
    for episode in episodes:
        assert (episode.task, episode.camera, numbers(episode, 3)) == ("Shop", "head_color", [0, 10, 20])
        assert episode.subtasks == (
            Segment("Pick up the onion.", 0.1, 0.5),
            Segment("Place the onion.", 0.5, 1),
        )


def test_episodes_are_chosen_by_their_id(world, notes):
    assert [episode.name for episode in open_episodes([world], Selection(episodes="648649"))] == [
        "327/648649"
    ]
    assert "1 of 3 episodes" in notes.text


def test_a_fisheye_does_not_stand_in_for_the_camera_asked_for(world):
    with pytest.raises(SourceError, match="the cameras are: hand_left_fisheye_color, head_color"):
        open_episodes([world], Selection(camera="hand_left_color"))


def test_an_episode_without_the_chosen_camera_does_not_switch_to_another(world):
    (world / "observations/327/648642/videos/head_color.mp4").unlink()
    lacking, whole = open_episodes([world])
    assert whole.camera == lacking.camera == "head_color"
    with pytest.raises(SourceError, match=r"648642.*hand_left_fisheye_color"):
        numbers(lacking)


def test_videos_open_without_task_info(world, notes):
    shutil.rmtree(world / "task_info")
    assert [(episode.task, episode.subtasks) for episode in open_episodes([world])] == [("", ())] * 2
    assert "task_327.json is missing" in notes.text


def test_damaged_task_info_costs_only_its_texts(world, caplog):
    whole = len(open_episodes(world))
    next(world.glob("task_info/*.json")).write_text('[{"episode_id": ')
    assert len(open_episodes(world)) == whole and "is malformed" in caplog.text
