import json
import subprocess
import sys

import pytest
from support.recordings import numbered, write_bag, write_video
from support.scenes import child_env

from egotsr_ros.cli.main import main


@pytest.fixture
def demos(tmp_path):
    write_video(tmp_path / "take_1.mp4", numbered(20), 10)
    (tmp_path / "take_2.mp4").write_text("not a video")
    write_bag(tmp_path / "take_3", numbered(5), 10, "/cam")
    (tmp_path / "notes.csv").write_text("episode,task,subtask,start,end,outcome\n1,wipe,reach,0,1.5,fail\n")
    return [str(tmp_path), "--annotations", str(tmp_path / "notes.csv")]


def test_json(demos, capsys):
    assert main(["inspect", *demos, "--json"]) == 0
    video, corrupt, bag = json.loads(capsys.readouterr().out)["episodes"]
    assert video == {
        "name": "take_1",
        "number": 1,
        "task": "wipe",
        "seconds": 2.0,
        "camera": "video",
        "cameras": {"video": {"frames": 20, "width": 64, "height": 48}},
        "subtasks": [{"text": "reach", "start": 0.0, "end": 1.5}],
        "outcome": "failure",
        "outcome_known": True,
        "judged": None,
        "error": None,
    }
    assert "take_2.mp4" in corrupt["error"]
    assert bag["cameras"] == {"/cam": {"frames": 5, "width": 64, "height": 48}}


def test_the_table_names_a_corrupt_episode_and_counts_each_kind(demos, capsys):
    assert main(["inspect", *demos, "--task", "wipe\x1b[2J"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].split() == ["1", "take_1", "2.0", "20", "1", "failure", "wipe?[2J"]
    assert "unreadable" in lines[2] and "take_2.mp4" in lines[2]
    assert lines[3].split()[5] == "-" and lines[-1].startswith("1 with no outcome given: teach")
    assert lines[-2] == "3 episodes, 2.5 s: 1 with subtasks, 1 without subtasks, 1 failed, 1 unreadable"


@pytest.mark.parametrize(
    ("more", "cause"), [(["--camera", "top"], "/cam, video"), (["--episodes", "2"], "take_2.mp4")]
)
def test_an_expected_error_is_one_line_and_status_2(demos, capsys, more, cause):
    assert main(["inspect", *demos, *more]) == 2
    out, err = capsys.readouterr()
    assert not out and cause in err.splitlines()[-1]


def test_only_the_libraries_that_the_source_needs_are_imported(tmp_path):
    video = write_video(tmp_path / "a.mp4", numbered(2), 10)
    code = "import sys; from egotsr_ros.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, "inspect", video], text=True)
    assert {"av", "torch", "rclpy", "rosbags", "pyarrow"}.intersection(printed.split()) == {"av"}


def test_text_that_the_terminal_cannot_show_is_escaped(demos):
    command = [sys.executable, "-m", "egotsr_ros", "inspect", demos[0], "--task", "füße"]
    ran = subprocess.run(command, env=child_env(PYTHONIOENCODING="ascii"), capture_output=True, check=True)
    assert rb"f\xfc\xdfe" in ran.stdout
