import json
import pickle

import pytest
from support.recordings import numbered, numbers, picture_file, write_video

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources import Selection, open_episodes


def write_frames(folder, name=lambda index: f"{index}.jpg", count=12, first=0):
    folder.mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(numbered(count, first)):
        (folder / name(index)).write_bytes(picture_file(image))
    return folder


def write_unitree(folder):
    for camera in (0, 1):
        write_frames(folder / "colors", f"{{:06}}_color_{camera}.jpg".format, first=100 * camera)
    write_frames(folder / "depths", "{:06}_depth_0.jpg".format)
    steps = [
        {"idx": n, "colors": {f"color_{c}": f"colors/{n:06}_color_{c}.jpg" for c in (0, 1)}}
        for n in range(12)
    ]
    facts = {"info": {"image": {"fps": 6}}, "text": {"goal": "pick up the cup"}, "data": steps}
    (folder / "data.json").write_text(json.dumps(facts, indent=4))
    return folder


@pytest.mark.parametrize("kept", [None, -200], ids=["whole", "as a killed recorder leaves it"])
def test_a_unitree_episode_has_its_rate_task_and_cameras(tmp_path, caplog, kept):
    index = write_unitree(tmp_path / "episode_0001") / "data.json"
    index.write_text(index.read_text()[:kept])
    (episode,) = open_episodes(tmp_path)
    assert (episode.name, episode.task, episode.seconds) == ("episode_0001", "pick up the cup", 2)
    assert numbers(pickle.loads(pickle.dumps(episode))) == list(range(12))
    assert numbers(open_episodes(tmp_path, Selection(camera="color_1"))[0]) == list(range(100, 112))
    assert ("cut off" in caplog.text) == bool(kept)


def test_a_bad_frame_or_index_costs_only_itself(tmp_path, caplog):
    folders = [write_unitree(tmp_path / f"episode_000{number}") for number in (1, 2)]
    (folders[0] / "colors/000003_color_0.jpg").unlink()
    (folders[0] / "colors/000004_color_0.jpg").write_bytes(b"")
    (folders[1] / "data.json").write_text("[]")
    holed, broken = open_episodes(tmp_path)
    assert numbers(holed) == [0, 1, 2, *range(5, 12)] and "000003_color_0.jpg" in caplog.text
    with pytest.raises(SourceError, match=r"data\.json is malformed"):
        numbers(broken)


@pytest.mark.parametrize(
    "name",
    [
        "{}.jpg".format,
        "frame_{:04}.PNG".format,
        "take 2 ({}).jpeg".format,
        lambda index: f"left{5 * index + 100}.jpg",
        lambda index: f"{index:03}_{1700000000 + index / 7:.3f}.jpg",
    ],
)
def test_plain_frames_come_in_the_order_of_their_numbers(tmp_path, caplog, name):
    folder = write_frames(tmp_path / "take", name)
    (folder / f"._{name(0)}").write_bytes(b"\0")
    (folder / "notes.png").write_bytes(b"\0")
    (episode,) = open_episodes(folder)
    assert (episode.name, episode.seconds, numbers(episode)) == ("take", 0.4, list(range(12)))
    assert "taken at 30 frames a second: --fps" in caplog.text
    assert open_episodes(folder, Selection(fps=3))[0].seconds == 4


def test_a_missing_number_is_a_gap(tmp_path):
    (write_frames(tmp_path / "take") / "3.jpg").unlink()
    (episode,) = open_episodes(tmp_path, Selection(fps=1))
    assert [frame.time for frame in episode.frames()] == numbers(episode) == [0, 1, 2, *range(4, 12)]


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
def test_names_that_are_times_give_the_times(tmp_path, caplog, unit):
    start = 1_700_000_000
    write_frames(
        tmp_path, lambda n: f"{start + n / 4}.png" if unit == 1 else f"{(4 * start + n) * unit // 4}.png"
    )
    assert open_episodes(tmp_path)[0].seconds == pytest.approx(3, abs=1e-3) and not caplog.text


def test_folders_named_for_cameras_are_one_episode_and_others_each_their_own(tmp_path):
    for take in ("take_3", "take_4"):
        for first, camera in enumerate(("cam_high", "wrist", "depth")):
            write_frames(tmp_path / "rig" / take / camera, first=first)
        write_frames(tmp_path / "single" / take)
    (episode,) = open_episodes(tmp_path / "rig", Selection(episodes="4", camera="wrist"))
    assert (episode.name, sorted(episode.cameras), numbers(episode)[0]) == (
        "take_4",
        ["cam_high", "wrist"],
        1,
    )
    assert [episode.name for episode in open_episodes(tmp_path / "single")] == ["take_3", "take_4"]


def test_thumbnails_are_no_episode_and_a_stray_video_costs_none(tmp_path):
    write_video(tmp_path / "images" / "clip.mp4", numbered(4), 4)
    write_frames(tmp_path / "images")
    assert [episode.name for episode in open_episodes(tmp_path)] == ["images/clip"]
    for take in range(3):
        write_frames(tmp_path / "takes" / str(take))
    write_video(tmp_path / "takes" / "preview.mp4", numbered(4), 4)
    assert len(open_episodes(tmp_path / "takes")) == 4


def test_a_few_pictures_are_no_recording(tmp_path):
    with pytest.raises(SourceError, match="5 or more numbered pictures"):
        open_episodes(write_frames(tmp_path, count=4))
