"""An `annotations.csv` that lies with the recordings."""

import json

import pytest
from support.commands import egotsr
from support.recordings import numbered, numbers, write_video

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources import Selection, open_episodes

ALL = {"a": "success", "b": "failure", "c": None}


def folder(path, rows="a,wipe,,,success\nb,wipe,,,failure\n", names="abc"):
    for name in names:
        write_video(path / f"{name}.mp4", numbered(20), 10)
    sheet(path / "annotations.csv", rows)
    return path


def sheet(path, rows):
    path.write_text("episode,task,start,end,outcome\n" + rows)
    return path


def outcomes(sources, **options):
    episodes = open_episodes(sources, Selection(**options))
    return {one.name: one.outcome.value if one.outcome_known else None for one in episodes}


def test_it_is_read_unless_declined(tmp_path, capsys):
    assert outcomes(folder(tmp_path)) == ALL
    assert outcomes(tmp_path, episodes="1") == {"b": "failure"}
    assert outcomes(tmp_path, folder_annotations=False) == dict.fromkeys("abc")
    for flags, known in (((), True), (("--no-folder-annotations",), False)):
        assert egotsr("inspect", tmp_path, "--json", *flags) == 0
        assert json.loads(capsys.readouterr().out)["episodes"][0]["outcome_known"] is known


@pytest.mark.parametrize("rows", ["a,,,,success\nb,,,,failure\n", "0,,,,success\n1,,,,failure\n"])
def test_a_video_has_the_same_rows_alone_as_in_its_folder(tmp_path, caplog, rows):
    folder(tmp_path, rows)
    assert {name: outcomes(tmp_path / f"{name}.mp4")[name] for name in "abc"} == ALL
    assert outcomes([tmp_path / "c.mp4", tmp_path / "b.mp4"]) == {"c": None, "b": "failure"}
    assert outcomes([tmp_path / "b.mp4", tmp_path]) == ALL and "WARNING" not in caplog.text


@pytest.mark.parametrize("label", ["a", "0"])
def test_each_folders_file_is_about_its_own_recordings(tmp_path, label):
    sources = [folder(tmp_path / name, f"{label},,,,{name}\n", "ab") for name in ("failure", "success")]
    expected = {"failure/a": "failure", "failure/b": None, "success/a": "success", "success/b": None}
    assert outcomes(sources) == outcomes(tmp_path) == expected


@pytest.mark.parametrize("names", ["b", "c", "bc"])
def test_a_partial_download_takes_the_rows_that_fit(tmp_path, names):
    assert outcomes(folder(tmp_path, names=names)) == {name: ALL[name] for name in names}


def test_the_file_that_was_asked_for_wins_where_it_speaks(tmp_path):
    source, asked = folder(tmp_path / "demos"), sheet(tmp_path / "review.csv", "a,,,,failure\nc,,,,ok\n")
    assert outcomes(source, annotations=asked) == {"a": "failure", "b": "failure", "c": "success"}
    assert open_episodes(source, Selection(annotations=asked))[0].task == "wipe"


def test_cuts_are_made_once_and_can_be_overruled(tmp_path):
    source = folder(tmp_path / "demos", "a,,0.5,1,success\na,,1,2,success\n", "ab")
    cut = {"a/0": "success", "a/1": "success", "b": None}
    assert outcomes(source) == outcomes(source, annotations=source / "annotations.csv") == cut
    asked = tmp_path / "other.csv"
    assert outcomes(source, annotations=sheet(asked, "a/1,,,,failure\n")) == cut | {"a/1": "failure"}
    anew = open_episodes(source, Selection(annotations=sheet(asked, "a,,0.2,0.4,\n")))[0]
    assert (anew.name, numbers(anew)) == ("a", [2, 3])
    with pytest.raises(SourceError, match="write a name for episode 1"):
        outcomes(source, annotations=sheet(asked, "1,,,,failure\n"))


def test_a_file_that_cannot_be_read_stops_the_run(tmp_path):
    with pytest.raises(SourceError, match=r"annotations\.csv: line 2.*--no-folder-annotations"):
        outcomes(folder(tmp_path, "a,,,,maybe\n"))


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("day,0,3.1,failure\nday,4,7,exclude\nday,8,9,success\n", [("day/0", True), ("day/2", False)]),
        ("day,,,success\n", [("day/0", False), ("day/1", False), ("day/2", False)]),
    ],
    ids=["the same cuts", "one outcome for the whole"],
)
def test_a_judge_s_cuts_keep_a_person_s_marks_for_those_very_attempts_alone(tmp_path, folder, expected):
    write_video(tmp_path / "runs" / "day.mp4", numbered(120), 10)
    (tmp_path / "runs" / "annotations.csv").write_text(f"episode,start,end,outcome\n{folder}")
    cuts = tmp_path / "cuts.csv"
    cuts.write_text("episode,start,end,judged\nday,0,3,success\nday,4,7,success\nday,8,12,failure\n")
    episodes = open_episodes(tmp_path / "runs", Selection(annotations=cuts))
    assert [(one.name, one.outcome_known) for one in episodes] == expected
