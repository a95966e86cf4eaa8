"""Other people's recordings, as they were downloaded."""

import json

import numpy as np
import pytest

from egotsr_ros.core import Camera, SourceError
from egotsr_ros.data.sources import Selection, open_episodes


def check_decodes(episodes):
    """Sample every episode, and decode all of the first one."""
    for episode in episodes:
        camera = episode.cameras[episode.camera]
        shapes = [frame.image.shape for frame in episode.frames(0.2)]
        assert set(shapes) == {(camera.height, camera.width, 3)}
        assert len(shapes) == pytest.approx(episode.seconds * 0.2, abs=1.01)
    assert sum(1 for _ in episodes[0].frames()) == episodes[0].cameras[episodes[0].camera].frames


@pytest.mark.parametrize(
    ("name", "present", "camera", "fps"),
    [
        ("cr5-banana", range(60), "top", 10),
        ("g1-can", range(10, 40), "cam_high", 30),
        ("so101-cloth", range(10), "cam1", 20),
    ],
)
def test_lerobot_v2_agrees_with_its_metadata(test_data, name, present, camera, fps):
    rows = [json.loads(line) for line in (test_data / name / "meta/episodes.jsonl").read_text().splitlines()]
    episodes = open_episodes([test_data / name])
    assert [episode.name for episode in episodes] == [f"episode_{number:06d}" for number in present]
    for number, episode in zip(present, episodes, strict=True):
        assert list(episode.cameras) == [f"observation.images.{camera}"]
        assert episode.cameras[episode.camera].frames == rows[number]["length"]
        assert episode.seconds == pytest.approx(rows[number]["length"] / fps)
        assert [episode.task] == rows[number]["tasks"]
    check_decodes(episodes)


@pytest.mark.parametrize("camera", [None, "wrist_rgb"])
def test_lerobot_v3_without_data_files(test_data, camera):
    episodes = open_episodes([test_data / "piper-toys"], Selection(camera=camera))
    assert {episode.camera for episode in episodes} == {f"observation.images.{camera or 'global_rgb'}"}
    assert (len(episodes), sum(episode.cameras[episode.camera].frames for episode in episodes)) == (10, 2126)
    assert "blue" in episodes[0].task and len({episode.task for episode in episodes}) == 2
    check_decodes(episodes[1:] + episodes[:1])


def test_videos_with_subtask_frame_ranges(test_data):
    episodes = open_episodes([test_data / "clean-table"])
    assert [(one.name, one.task, len(one.subtasks), one.cameras) for one in episodes] == [
        ("episode_001", "clean the table", 16, {"cam_high": Camera(1277, 640, 480)}),
        ("episode_002", "clean the table", 16, {"cam_high": Camera(1715, 640, 480)}),
    ]
    assert (episodes[0].subtasks[0].start, episodes[0].subtasks[0].end) == pytest.approx((8 / 30, 147 / 30))
    check_decodes(episodes)


def test_a_folder_of_videos(test_data):
    episodes = open_episodes([test_data / "aloha-outcomes"])
    assert [episode.cameras["video"].frames for episode in episodes] == [598, 411, 1036, 420, 856, 305]
    assert episodes[0].name == "banana-handover/fail"
    check_decodes(episodes)


@pytest.mark.parametrize(("name", "suffix"), [("spot-raw.bag", ""), ("spot-compressed.bag", "/compressed")])
def test_colour_and_mono_topics_are_cameras_and_depth_is_not(test_data, name, suffix):
    bag = test_data / "bags" / name
    for camera, size in {"frontleft": (640, 480), "hand_color": (640, 480), "hand_mono": (224, 171)}.items():
        (episode,) = open_episodes([bag], Selection(camera=camera))
        assert (episode.camera, len(episode.cameras)) == (f"/spot/camera/{camera}/image{suffix}", 3)
        assert episode.cameras[episode.camera] == Camera(1, *size)
        check_decodes([episode])
    with pytest.raises(SourceError, match="the cameras are"):
        open_episodes([bag], Selection(camera=f"/spot/depth/frontleft/image{suffix}"))


def test_a_compressed_picture_has_the_colours_of_its_raw_twin(test_data):
    episodes = open_episodes(sorted(test_data.glob("bags/spot-*")), Selection(camera="hand_color"))
    packed, raw = (next(episode.frames()).image.astype(float) for episode in episodes)
    assert np.abs(packed - raw).mean() < 0.7 * np.abs(packed[..., ::-1] - raw).mean()


@pytest.mark.parametrize(("camera", "count"), [("/dvs/image_raw", 4), ("/dvs1/image_raw", 3)])
def test_ros1_messages_in_mcap_equal_those_in_a_bag(test_data, camera, count):
    episodes = open_episodes(sorted(test_data.glob("bags/mono*")), Selection(camera=camera))
    mcap, bag = ([(frame.time, frame.image.tobytes()) for frame in one.frames()] for one in episodes)
    assert mcap == bag and len(bag) == count
