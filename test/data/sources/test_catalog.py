import pickle
from pathlib import Path

import pytest
from support.recordings import numbered, numbers, write_bag, write_video

from egotsr_ros.core import Outcome, Segment, SourceError
from egotsr_ros.data.sources import Selection, open_episodes

HEADER = "episode,task,subtask,start,end,outcome\n"


def videos(folder, *names, frames=10):
    return [write_video(folder / name, numbered(frames), 10) for name in names]


def names(sources, **options):
    return [episode.name for episode in open_episodes(sources, Selection(**options))]


def annotated(source, rows, **options):
    file = source.parent / "notes.csv"
    file.write_text(HEADER + rows)
    return open_episodes([source], Selection(annotations=file, **options))


def test_a_folder_may_mix_formats_and_clutter(tmp_path):
    videos(tmp_path, "day 2/take 10.mp4", "day 2/take 9.mp4", ".trash/old.mp4", "10:30 café.mp4")
    write_bag(tmp_path / "bag", numbered(2), 10)
    (tmp_path / "._bag.mp4").write_text("left by macOS")
    (tmp_path / "loop").symlink_to(tmp_path)
    episodes = open_episodes([tmp_path])
    assert [episode.name for episode in episodes] == ["10:30 café", "bag", "day 2/take 9", "day 2/take 10"]
    assert [len(numbers(episode)) for episode in episodes] == [10, 2, 10, 10]
    assert names([tmp_path], episodes="0, 2 - 3") == ["10:30 café", "day 2/take 9", "day 2/take 10"]


def test_numbered_files_keep_their_numbers(tmp_path):
    files = videos(tmp_path, "cam1_take_04.mp4", "cam1_take_07.mp4", "cam1_take_12.mp4")
    assert (
        names([tmp_path], episodes="7,12")
        == names(files, episodes="12,7")
        == ["cam1_take_07", "cam1_take_12"]
    )
    with pytest.raises(SourceError, match="episode 5 is not there; the episodes are 4,7,12"):
        names([tmp_path], episodes="4,5")


def test_a_range_takes_those_present_and_a_caret_leaves_out(tmp_path, caplog):
    videos(tmp_path, "take_4.mp4", "take_7.mp4", "take_12.mp4")
    assert (
        names([tmp_path], episodes="5-999999999999") == ["take_7", "take_12"] and "only 7,12" in caplog.text
    )
    assert (
        names([tmp_path], episodes="^7") == names([tmp_path], episodes="^5-9, 0-20") == ["take_4", "take_12"]
    )
    for asked, cause in {
        "20-30": "20-30 are not there",
        "^5": "5 is not there",
        "4,^4": "every episode",
    }.items():
        with pytest.raises(SourceError, match=cause):
            names([tmp_path], episodes=asked)


def test_names_are_unique(tmp_path):
    one, *_ = videos(tmp_path, "a/x.mp4", "b/x.mp4", "c/y.mp4", "c/y.mov")
    assert names([tmp_path / "a", tmp_path / "b", one]) == ["a/x", "b/x"]
    assert names([tmp_path / "c"]) == ["y.mov", "y.mp4"]


def test_readers_work_from_another_folder(tmp_path, monkeypatch):
    videos(tmp_path, "a/x.mp4")
    monkeypatch.chdir(tmp_path / "a")
    packed = pickle.dumps(open_episodes([Path()]))
    monkeypatch.chdir(tmp_path)
    assert numbers(pickle.loads(packed)[0]) == list(range(10))


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("none", {}, "none does not exist"),
        ("empty", {}, "holds no recording"),
        ("x.mp4", {"camera": "top"}, "the cameras are: video"),
        ("x.mp4", {"task_topic": "/task"}, "needs a rosbag"),
        *[("x.mp4", {"episodes": text}, "such as 0,3,10-19") for text in ("", "a", "5-2", "-1", "1.5")],
    ],
)
def test_a_bad_request_names_its_cause(tmp_path, source, options, cause):
    videos(tmp_path, "x.mp4")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SourceError, match=cause):
        names([tmp_path / source], **options)


@pytest.mark.parametrize("label", ["take_07", "Take_07.mp4", "7", "007", "7.0", r"demos\take_07.mp4"])
def test_annotations_find_their_episode(tmp_path, label):
    videos(tmp_path / "demos", "take_06.mp4", "take_07.mp4")
    plain, episode = annotated(tmp_path / "demos", f"{label},wipe,reach,0,0.4,fail\n,,rub,0.4,,\n")
    assert (episode.task, episode.outcome) == ("wipe", Outcome.FAILURE)
    assert episode.subtasks == (Segment("reach", 0, 0.4), Segment("rub", 0.4, 1))
    assert (plain.task, plain.outcome, plain.subtasks) == ("", Outcome.SUCCESS, ())


def test_one_video_takes_its_own_rows_of_a_shared_file_and_the_option_wins(tmp_path):
    (video,) = videos(tmp_path, "b.mp4")
    (episode,) = annotated(video, "a,wipe,x,0,0.5,\nb,wipe,y,0.5,1,\n", task="sweep")
    assert (episode.name, episode.task, episode.subtasks) == ("b", "sweep", (Segment("y", 0.5, 1),))


@pytest.mark.parametrize("write", [write_video, write_bag])
@pytest.mark.parametrize(
    ("labels", "expected"),
    [(("b", "a"), ["b", "a"]), (("0", "1"), ["0", "1"]), (("long", "long"), ["long/0", "long/1"])],
)
def test_annotations_split_a_long_recording(tmp_path, write, labels, expected):
    source = write(tmp_path / ("long.mp4" if write is write_video else "long"), numbered(100), 10)
    rows = "{0},wipe,,1,3,\n{1},stack,,5,8,failure\n{1},,lift,6,7,\n".format(*labels)
    first, second = annotated(source, rows)
    assert [first.name, second.name] == expected
    assert (first.task, first.outcome, numbers(first)) == ("wipe", Outcome.SUCCESS, list(range(10, 30)))
    assert (second.task, second.outcome, numbers(second, 1)) == ("stack", Outcome.FAILURE, [50, 60, 70])
    assert (second.seconds, second.cameras[second.camera].frames) == (3, 30)
    assert second.subtasks == (Segment("lift", 1, 2),) and next(second.frames()).time == 0
    assert [episode.task for episode in annotated(source, rows, episodes="1")] == ["stack"]


def test_subtasks_alone_mark_the_episodes_of_a_long_recording(tmp_path):
    (video,) = videos(tmp_path, "long.mp4", frames=60)
    episodes = annotated(video, "one,t,a,0,1,\none,t,b,1,2,\ntwo,t,a,3,4,\ntwo,t,b,4,,\n")
    assert [numbers(episode, 1) for episode in episodes] == [[0, 10], [30, 40, 50]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("z,wipe,,,,\n", "names none of these episodes"),
        (",wipe,,,,\n", "which of the 2 recordings"),
        ("x,wipe,,,,\n", "could be a/x or b/x"),
        ("a/x,wipe,,,,\n0,wipe,,,,\n", "name the same episode"),
        ("a/x,wipe,reach,30,60,\n", "30 s is past the end of a/x"),
        ("a/x,wipe,reach,0,300,\n", "300 s is past the end of a/x"),
    ],
)
def test_annotations_that_do_not_fit_stop_the_run(tmp_path, rows, cause):
    videos(tmp_path / "demos", "a/x.mp4", "b/x.mp4")
    with pytest.raises(SourceError, match=cause):
        annotated(tmp_path / "demos", rows)


def test_a_mistyped_episode_is_pointed_out(tmp_path, notes):
    videos(tmp_path / "demos", "a.mp4", "b.mp4")
    annotated(tmp_path / "demos", "a,wipe,,,,\nbb,wipe,,,,failure\n")
    assert "no recording for 1 of its episodes, such as 'bb'" in notes.text


@pytest.mark.parametrize("kind", [str, Path, lambda path: [str(path)]])
def test_a_source_may_come_alone_or_as_text(tmp_path, kind):
    videos(tmp_path, "a.mp4")
    assert names(kind(tmp_path)) == ["a"]


@pytest.mark.parametrize("prefix", ["take", "cam1_take"])
def test_a_number_does_not_move_to_another_file(tmp_path, prefix):
    demos, row = tmp_path / "demos", "1,t,,,,failure\n"
    videos(demos, f"{prefix}_1.mp4", f"{prefix}_2.mp4")
    assert [one.outcome for one in annotated(demos, row)] == [Outcome.FAILURE, Outcome.SUCCESS]
    videos(demos, f"{prefix}_3_good.mp4")
    with pytest.raises(SourceError, match=f"{prefix}_1, by its name, or {prefix}_2, by its position"):
        annotated(demos, row)


@pytest.mark.parametrize("label", ["take_0", "Take_0.mp4", "demos/take_0", "bag", "0", "1"])
def test_a_neighbours_rows_are_not_taken(tmp_path, label):
    *_, video = videos(tmp_path, "take_0.mp4", "take_1.mp4", "take_2.mp4")
    write_bag(tmp_path / "bag", numbered(2), 10)
    with pytest.raises(SourceError, match=r"names none of these|take_0, by its name"):
        annotated(video, f"{label},t,,0.2,0.8,failure\n")
    assert [one.name for one in annotated(video, "notes,t,,0.2,0.8,\n")] == ["notes"]


@pytest.mark.parametrize("rows", ["a,t,,0,0.5,\na,t,,0.5,1,\n", "x,t,,0,0.5,\ny,t,,0.5,1,\n"])
def test_a_split_is_pointed_out(tmp_path, notes, rows):
    annotated(*videos(tmp_path, "a.mp4"), rows)
    assert "notes.csv splits a into 2 episodes" in notes.text


def test_a_spreadsheets_clock_time_is_explained(tmp_path):
    with pytest.raises(SourceError, match=r"480 s is past the end.*typed 0:08 as 00:08:00"):
        annotated(*videos(tmp_path, "a.mp4", frames=90), "a,t,reach,0,00:08:00,\n")


@pytest.mark.parametrize(("second", "warned"), [("Wipe", False), ("", False), ("stack", True)])
def test_merging_instructions_is_pointed_out(tmp_path, notes, second, warned):
    videos(tmp_path / "demos", "a.mp4", "b.mp4")
    annotated(tmp_path / "demos", f"a,wipe,,,,\nb,{second},,,,\n", task="tidy")
    assert ("--task replaces 2 different instructions" in notes.text) is warned
