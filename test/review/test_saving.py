"""After each change, the other commands must see what the page shows."""

import os
import random
import shlex
from itertools import pairwise

import pytest
from support.commands import egotsr
from support.recordings import camera_messages, number_of, numbered, numbers, text_message, write_messages

from egotsr_ros.core import EgotsrError, Segment, SourceError
from egotsr_ros.data.sources import Selection
from egotsr_ros.data.sources.catalog import list_episodes
from egotsr_ros.review.board import Board
from egotsr_ros.review.edits import Edit
from egotsr_ros.review.judging import Judge, Verdict
from egotsr_ros.review.next_steps import in_use, next_steps

HEADER = "episode,task,subtask,start,end,outcome\n"
STEPS = HEADER + "take_1,tidy,pick,0,8.5,success\n,,place,,0:21,\ntake_2,stack,,,,failure\n"
CUTS = "episode,start,end,outcome,who\ntake_1,1,6,success,<1>\n,,9,,<2>\n,12,,failure,<3>\n"
LAYOUTS = {
    "no file": {},
    "steps": {"lying": STEPS},
    "cuts": {"lying": CUTS},
    "excel": {
        "lying": '\ufeffMonday;;;\r\n\r\nEpisode ID;Notes;Success?;Start (s)\r\n1;"<1>;\r\n""x""";1;1,5\r\n'
        "# checked\r\n;;;\r\nEpisode ID;Notes;Success?;Start (s)\r\n2; <2>;0"
    },
    "shared rows": {
        "lying": "episode,task,subtask,start,end,outcome,who\ntake_1,tidy,,,,yes,<1>\ntake_1,,,0,9,,<2>\n"
        "take_1,,pick,1,4,,<3>\ntake_1,,,10,19,no,\ntake_1,,place,12,,,<4>\ntake_2,,,,,skip,<5>\n"
    },
    "clips by position": {"lying": CUTS + "take_1/1,,,failure,<4>\n"},
    "a new file over steps": {"lying": STEPS, "asked": ""},
    "answers over cuts": {"lying": CUTS, "asked": "episode,outcome,who\nday/take_1/1,failure,<7>\n"},
    "named stretches": {
        "names": ["shift"],
        "lying": "episode,task,start,end,who\nfirst,wipe,1,6,<1>\nsecond,stack,8,12,<2>\nsecond,,13,,<3>\n",
    },
    "no episode column": {"names": ["shift"], "lying": "subtask,end\npick,5\nplace,12\n"},
    "given alone": {
        "lying": "episode,outcome,who\ntake_3,failure,<1>\n",
        "sources": ["take_1.mp4", "take_2.mp4"],
    },
    "awkward names": {"names": ["007", "=1+1", "a,  b", "sub/007", "# x"]},
    "two sources": {"names": ["mon/take_1", "mon/take_2", "tue/take_1"], "sources": ["mon", "tue"]},
}
TEXTS = ("pick", "=HYPERLINK(1)", 'say "a;b", then\tgo', "<b>é</b>", "-1", "# not a comment")


def shown(board):
    return [one for reel in board.reels for one in board.details(reel)["recording"]["attempts"]]


def change(board, action, recording=0, attempt=0, **more):
    stamp = board.details(board.reels[recording])["recording"]["stamp"]
    board.edit(Edit(recording, stamp, attempt, action, **more))


def assert_others_see_the_page(board):
    if all(one["mark"] == "exclude" for one in shown(board)):
        with pytest.raises(SourceError, match="exclude every"):
            list_episodes(board.sources, in_use(board.selection))
        return
    listed = list_episodes(board.sources, in_use(board.selection), left_out=True)
    for page, one in zip(shown(board), listed, strict=True):
        episode, start = one.episode, page["start"]
        mark = "exclude" if one.excluded else episode.outcome.value if episode.outcome_known else ""
        assert (page["name"], page["task"], page["mark"], "") == (
            episode.name,
            episode.task,
            mark,
            one.problem,
        )
        assert (start, page["end"] - start) == pytest.approx(
            (one.stretch.start if one.stretch else 0, episode.seconds)
        )
        assert [step["text"] for step in page["subtasks"]] == [step.text for step in episode.subtasks]
        times = [step[edge] - start for step in page["subtasks"] for edge in ("start", "end")]
        assert times == pytest.approx([time for step in episode.subtasks for time in (step.start, step.end)])


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def random_change(board, draw):
    """Make one, and check that it did what it says, and nothing to any other attempt."""
    reel = draw.choice(board.reels)
    before = board.details(reel)["recording"]["attempts"]
    place = draw.randrange(len(before))
    this = before[place]
    action = draw.choice(["mark", "mark", "start", "end", "subtasks", "split", "join", "add"])
    times = sorted({round(draw.uniform(this["start"], this["end"]), 1) for _ in range(draw.randint(1, 4))})
    steps = tuple(Segment(draw.choice(TEXTS), *span) for span in pairwise(times))
    mark, time = draw.choice(["success", "failure", "exclude", ""]), round(draw.uniform(0, 20), 1)
    try:
        change(board, action, reel.number, place, mark=mark, time=time, subtasks=steps)
    except EgotsrError as error:
        assert action not in ("mark", "subtasks")
        assert any(why in str(error) for why in ("another attempt", "without", "no later"))
        assert reel.view()["attempts"] == before
        return
    after = reel.view()["attempts"]
    assert len(after) - len(before) == {"split": 1, "add": 1, "join": -1}.get(action, 0)
    if action == "mark" and mark:
        assert after[place]["mark"] == mark
    elif action in ("start", "end"):
        assert (after[place][action], after[place]["mark"]) == (time, this["mark"])
    elif action == "split":
        assert (after[place]["end"], after[place + 1]["mark"]) == (time, this["mark"])
    touched = {"add": [], "join": [place, place + 1]}.get(action, [place])
    for other in (one for index, one in enumerate(before) if index not in touched):
        assert {**other, "name": ""} in [{**one, "name": ""} for one in after]


@pytest.mark.parametrize("seed", range(int(os.environ.get("EGOTSR_TEST_SEEDS", "1"))))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_changes_and_their_undoing(folder, tmp_path, layout, seed):
    layout, draw = LAYOUTS[layout], random.Random(f"{layout}{seed}")
    day = folder(layout.get("lying", ""), layout.get("names", ["take_1", "take_2", "take_3"]))
    asked = tmp_path / "mine.csv" if "asked" in layout else None
    if layout.get("asked"):
        asked.write_text(layout["asked"])
    original = files_in(tmp_path)
    board = Board([day / one for one in layout.get("sources", [""])], Selection(annotations=asked))
    for _ in range(25):
        if draw.random() < 0.15 and board.changed:
            board.undo()
        else:
            random_change(board, draw)
        assert_others_see_the_page(board)
        for path, data in original.items():
            notes = [f"<{count}>".encode() for count in range(9)]
            assert [path.read_bytes().count(note) for note in notes] == list(map(data.count, notes))
    while board.changed:
        board.undo()
    assert files_in(tmp_path) == original


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("episode,outcome\n", "episode,outcome\ntake_1,failure\n"),
        ("episode\ttask\rtake_2\tx\r", "episode\ttask\toutcome\rtake_2\tx\t\rtake_1\t\tfailure\r"),
        (
            '"episode","ok?","result"\n"1", "a","1"\n"2","","0"',
            '"episode","ok?","result"\n"1", "a",0\n"2","","0"',
        ),
        (STEPS, STEPS.replace("success", "failure")),
        (
            "\ufeffsep=;\r\nepisode;outcome\r\ntake_2;\r\n# end",
            "\ufeffsep=;\r\nepisode;outcome\r\ntake_2;\r\ntake_1;failure\r\n# end",
        ),
    ],
)
def test_a_mark_changes_no_other_byte(folder, before, after):
    day = folder(before)
    change(Board([day], Selection()), "mark", mark="failure")
    assert (day / "annotations.csv").read_bytes().decode() == after


def test_cells_are_written_as_the_spreadsheet_wants_them(folder):
    day = folder("episode;task;end\n1;tidy;\n")
    change(Board([day], Selection()), "subtasks", subtasks=(Segment("=1;2", 0, 2.5),))
    assert (day / "annotations.csv").read_text().splitlines()[-1] == '1;;2,5;"\'=1;2";0'
    assert list_episodes(day)[0].episode.subtasks == (Segment("=1;2", 0, 2.5),)


def test_each_recording_is_saved_to_the_nearest_file(folder):
    day = folder("episode,outcome\na/x,failure\n", ["a/x", "b/y"])
    (day / "a/Annotations.CSV").write_text("episode,task\nx,tidy\n")
    board = Board([day], Selection())
    for recording in (0, 1):
        change(board, "mark", recording, mark="success")
    assert (day / "a/Annotations.CSV").read_text() == "episode,task,outcome\nx,tidy,success\n"
    assert (day / "annotations.csv").read_text() == "episode,outcome\na/x,failure\nb/y,success\n"


def test_what_another_program_wrote_is_kept_through_a_change_and_its_undoing(folder):
    day = folder(STEPS)
    board, path = Board([day], Selection()), day / "annotations.csv"
    change(board, "split", time=5)
    path.write_text(path.read_text() + "take_3,,,,,failure\n")
    board.undo()
    assert [(one["name"], one["mark"]) for one in shown(board)] == [
        ("take_1", "success"),
        ("take_2", "failure"),
        ("take_3", "failure"),
    ]
    assert_others_see_the_page(board)


def test_a_mark_for_an_attempt_that_was_recut_meanwhile_is_refused(folder):
    day = folder()
    board = Board([day], Selection())
    stamp = board.reels[0].view()["stamp"]
    (day / "annotations.csv").write_text(CUTS)
    with pytest.raises(EgotsrError, match="changed meanwhile"):
        board.edit(Edit(0, stamp, 0, "mark", "failure"))
    assert (day / "annotations.csv").read_text() == CUTS and len(
        board.state(1)["recordings"][0]["attempts"]
    ) == 3


def test_a_file_that_broke_meanwhile_is_not_overwritten(folder):
    day = folder(STEPS)
    board = Board([day], Selection())
    (day / "annotations.csv").write_text(broken := STEPS.replace("8.5", "soon"))
    with pytest.raises(EgotsrError, match="'soon' is not a time"):
        change(board, "mark", mark="failure")
    assert "line 2" in board.state(0)["problem"] and (day / "annotations.csv").read_text() == broken


def test_a_full_disk_loses_nothing(folder, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    day = folder(STEPS)
    board, original = Board([day], Selection()), files_in(day)
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(EgotsrError, match="No space left"):
        change(board, "mark", mark="failure")
    assert files_in(day) == original and shown(board)[0]["mark"] == "success"


def test_a_linked_file_stays_a_link_and_keeps_its_mode(folder, tmp_path):
    day, real = folder(), tmp_path / "real.csv"
    real.write_text(STEPS)
    real.chmod(0o640)
    (day / "annotations.csv").symlink_to(real)
    change(Board([day], Selection()), "mark", mark="exclude")
    assert (day / "annotations.csv").is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert real.read_text() == STEPS.replace("success", "exclude")


def test_a_read_only_folder_is_refused_at_the_start(folder, monkeypatch, capsys):
    monkeypatch.setattr("os.access", lambda *_: False)  # No mode stops root.
    assert egotsr("review", folder()) == 2
    assert "read-only: save to another file, with --annotations" in capsys.readouterr().err


def test_yaml_is_refused_and_the_way_on_works(folder, tmp_path, capsys):
    day, path = folder(), tmp_path / "notes.yaml"
    path.write_text("- {episode: take_2, outcome: no, subtasks: [{subtask: '-a, b', end: 0:05}]}\n")
    assert egotsr("review", day, "--annotations", path) == 2
    assert f"give --annotations {tmp_path / 'notes.csv'}" in capsys.readouterr().err
    second = shown(Board([day], Selection(annotations=tmp_path / "notes.csv")))[1]
    assert (second["mark"], second["subtasks"]) == ("failure", [{"text": "-a, b", "start": 0, "end": 5}])


def test_a_cut_that_would_move_another_files_labels_is_refused(folder, tmp_path):
    board = Board([folder(CUTS + "take_1/1,,,failure,\n")], Selection(annotations=tmp_path / "mine.csv"))
    with pytest.raises(EgotsrError, match="by their position"):
        change(board, "split", time=3)
    with pytest.raises(EgotsrError, match="overrules it"):
        change(board, "mark", attempt=1, mark="success")
    assert not (tmp_path / "mine.csv").exists()


def test_one_marked_attempt_lends_its_outcome_to_no_other(folder, tmp_path):
    day = folder("episode,task,start,end,outcome\ntake_1,tidy,1,5,success\n", ["take_1"])
    (cuts := tmp_path / "cuts.csv").write_text("episode,start,end,judged\ntake_1,1,5,\ntake_1,8,12,failure\n")
    found = shown(Board([day], Selection(annotations=cuts)))
    assert [(one["task"], one["mark"], one["judged"]) for one in found] == [
        ("tidy", "success", ""),
        ("tidy", "", "failure"),
    ]


@pytest.fixture
def judged(tmp_path):
    """A bag whose camera starts 2 s late, and in which a judge has found two attempts."""
    first, *frames = camera_messages(numbered(100), 10, start=2)
    bag = write_messages(
        tmp_path / "shift", [("/log", first[1] - 2 * 10**9, text_message("")), first, *frames]
    )
    board = Board([bag], Selection())
    for start, outcome in ((3.0, "success"), (8.0, "failure")):
        board.hear(Verdict("shift", start, 3.0, True, outcome, "", 0.5, [(0.0, 0.0, "STARTING", "")]))
    return board


def test_the_first_change_saves_all_the_judges_cuts_and_none_of_its_outcomes(judged):
    assert len(shown(judged)) == 1  # There may be more to come.
    judged.hear("")
    ending = judged.reels[0].footage.still(shown(judged)[1]["end"], before=True)
    change(judged, "mark", attempt=1, mark="success")
    episodes = [one.episode for one in list_episodes(judged.sources)]
    assert [(one.outcome_known, one.judged) for one in episodes] == [(False, "success"), (True, "failure")]
    assert list(map(numbers, episodes)) == [list(range(10, 40)), list(range(60, 90))]
    assert number_of(ending.image) == 89


def test_a_mark_on_the_whole_recording_is_not_taken_for_one_on_a_cut(judged):
    stamp = judged.reels[0].view()["stamp"]
    judged.hear("")
    judged.edit(Edit(0, stamp, 0, "mark", "failure"))
    assert [(one["name"], one["mark"]) for one in shown(judged)] == [("shift", "failure")]


def test_teach_is_given_only_what_a_person_marked(folder, tmp_path):
    day, judge = folder(name="it's $(day)"), tmp_path / "judge"
    (judge / "episodes").mkdir(parents=True)
    board = Board([day], Selection())
    change(board, "split", time=10)
    change(board, "mark", attempt=1, mark="failure")
    change(board, "mark", recording=2, mark="success")
    teach, score = (shlex.split(one["command"]) for one in next_steps(board, Judge(str(judge), {}, "tidy")))
    assert teach == [
        "egotsr",
        "teach",
        str(day),
        "--episodes",
        "1,3",
        "--task",
        "tidy",
        "--from",
        str(judge),
        "--out",
        f"{judge}-new",
    ]
    assert [one.episode.name for one in list_episodes(day, Selection(episodes="1,3"))] == [
        "take_1/1",
        "take_3",
    ]
    assert score[:5] == ["egotsr", "score", str(day), "--judge", str(judge)]


def test_numbers_that_two_sources_share_let_no_unmarked_attempt_in(folder):
    board = Board([folder(name="mon"), folder(name="tue")], Selection(task="tidy"))
    for recording in (0, 1, 3):
        change(board, "mark", recording, mark="success")
    teach, _ = next_steps(board, Judge("judge", {}, None))
    assert "--episodes 1 " in teach["command"] and "misses 1 attempt" in teach["note"]
