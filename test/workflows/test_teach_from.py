"""`teach --from` and `alias`, on a tiny model that really learns."""

import shutil

import numpy as np
import pytest
from support.commands import UNHURRIED, egotsr
from support.recipes import change_recipe
from support.recordings import write_video
from support.scenes import compressed, contents, crossing, picture, write_takes

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core import Frame, State, Task
from egotsr_ros.judges.card import read_card
from egotsr_ros.training.head.screening import DOUBTFUL
from egotsr_ros.workflows.monitor import Monitor

PUSH, LOWER = "put the block on the right", "lower the block"


def turned(position):
    return np.rot90(picture(position), -1).copy()


@pytest.fixture(scope="module")
def teach(tiny_backbone):
    with pytest.MonkeyPatch.context() as patch:
        change_recipe(patch, max_steps=400)
        yield lambda *words: egotsr("teach", *words, "--minutes", UNHURRIED)


@pytest.fixture(scope="module")
def first(tmp_path_factory, teach):
    """Its recordings are gone."""
    folder = tmp_path_factory.mktemp("first")
    takes = write_takes(folder / "takes", 5)
    assert teach(takes, "--task", PUSH, "--false-alarms", "20%", "--out", folder / "judge") == 0
    assert egotsr("alias", "shove it", "--judge", folder / "judge") == 0
    shutil.rmtree(takes)
    return folder / "judge"


def follow(judge, instruction, draw=picture):
    tracker = Monitor.load(judge, "cpu").start(Task(instruction))
    return [tracker.update(Frame(at / 3, compressed(draw(place)))) for at, place in enumerate(crossing())]


def test_a_judge_learns_from_all_of_a_few_demonstrations_and_still_tests_each(first):
    measured = read_card(first).calibration
    assert [len(measured["episodes"][split]) for split in ("train", "validation")] == [5, 0]
    assert measured["validation"]["successes"] == 5


def test_one_annotated_episode_gives_its_subtasks_to_the_task_and_later_judges_keep_them(
    tmp_path, first, teach
):
    assert not read_card(first).subtasks(PUSH)
    takes = write_takes(tmp_path / "takes", 1, first=5)
    (takes / "annotations.csv").write_text(
        "episode,subtask,start,end\ntake_5,nudge,0,3.4\ntake_5,shove,3.4,\n"
    )
    assert teach(takes, "--from", first, "--out", tmp_path / "second") == 0
    estimates = follow(tmp_path / "second", PUSH)
    changed = next(at for at, one in zip(crossing(), estimates, strict=True) if one.subtask == "shove")
    assert estimates[0].subtask == "nudge" and changed == pytest.approx(0.25, abs=0.1)
    assert estimates[14].completion == pytest.approx(follow(first, PUSH)[14].completion, abs=0.1)
    more = write_takes(tmp_path / "more", 1, first=6)
    assert (
        teach(more, "--from", tmp_path / "second", "--subtasks", "a", "b", "--out", tmp_path / "third") == 0
    )
    second, third = (read_card(tmp_path / name).entries[0].stages for name in ("second", "third"))
    assert third.names == ("a", "b") and third.ends == second.ends


def test_a_new_task_is_added_and_the_first_is_not_forgotten(tmp_path, first, teach, capsys):
    before = contents(first)
    for number in range(4):
        write_video(tmp_path / f"new/take_{number}.mp4", list(map(turned, crossing(moving=18 + number))), 3)
    assert teach(tmp_path / "new", "--task", LOWER, "--from", first, "--out", tmp_path / "both") == 0
    said = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert all(row in said for row in (["earlier", "before"], ["earlier", "after"], ["new", "task"]))
    card = read_card(tmp_path / "both")
    assert card.tasks == (Task(PUSH), Task(LOWER)) and contents(first) == before
    assert card.calibration["validation"]["false_alarms_asked"] == 0.2
    for instruction, draw in {"shove it": picture, LOWER: turned}.items():
        estimates = follow(tmp_path / "both", instruction, draw)
        assert np.abs([one.completion for one in estimates] - np.array(crossing())).mean() < 0.1
        assert estimates[-1].state is State.DONE


def test_one_failure_can_be_added_and_an_episode_given_again_counts_once(tmp_path, first, teach):
    write_takes(tmp_path / "new", 1)
    write_video(tmp_path / "new/stuck.mp4", list(map(picture, crossing()[:14] + (0.5,) * 9)), 3)
    (tmp_path / "notes.csv").write_text("episode,outcome\nstuck,failure\ntake_0,success\n")
    words = ["--annotations", tmp_path / "notes.csv", "--from", first, "--out", tmp_path / "more"]
    assert teach(tmp_path / "new", *words) == 0
    measured = read_card(tmp_path / "more").calibration
    assert len(measured["episodes"]["train"] + measured["episodes"]["validation"]) == 6
    assert [one["successes"] for one in measured["comparison"]["new"].values()] == [1, 1]


def test_a_worse_judge_is_kept_beside_out_and_not_handed_over(tmp_path, first, teach, monkeypatch, capsys):
    change_recipe(monkeypatch, max_steps=1)
    assert teach(write_takes(tmp_path / "new", 1, first=5), "--from", first, "--out", tmp_path / "out") == 2
    said = capsys.readouterr().err
    assert "of 6 successes" in said and f"worse than {first}" in said and str(tmp_path / "out-worse") in said
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new", "out-worse"]
    assert Monitor.load(tmp_path / "out-worse", "cpu").tasks[0].instruction == PUSH


def test_nothing_can_be_added_from_a_reset_or_from_one_run_of_a_new_task(
    tmp_path, first, teach, monkeypatch, capsys
):
    change_recipe(monkeypatch, max_steps=1)
    video = write_video(tmp_path / "back.mp4", list(map(picture, crossing()[::-1])), 3)
    for words, why in (([], "opposite way"), (["--task", LOWER], "needs 2")):
        assert teach(video, *words, "--from", first, "--out", tmp_path / "out") == 2
        said = capsys.readouterr().err
        assert "nothing can be added" in said and why in said and list(tmp_path.iterdir()) == [video]


def test_what_a_judge_set_aside_stays_so_until_it_is_given_again(tmp_path, teach, monkeypatch):
    change_recipe(monkeypatch, max_steps=1)
    monkeypatch.setattr("egotsr_ros.workflows.teach.worse", lambda _: "")
    findings = iter([{"take_1": DOUBTFUL}, {}, {}, {}])
    monkeypatch.setattr("egotsr_ros.training.head.teach.screen", lambda *_: next(findings))
    takes = write_takes(tmp_path / "takes", 5)

    def left_out(name, numbers, *words):
        assert teach(takes, "--episodes", numbers, "--task", PUSH, *words, "--out", tmp_path / name) == 0
        episodes = read_card(tmp_path / name).calibration["episodes"]
        return episodes["left_out"], [one for one in episodes["train"] if one.startswith("take_1")]

    aside = [{"name": "take_1", "reason": DOUBTFUL}], []
    assert left_out("a", "0-2") == aside
    words = ["--episodes", 4, "--task", PUSH, "--judge", tmp_path / "a", "--out", tmp_path / "calibrated"]
    assert egotsr("calibrate", takes, *words) == 0
    assert left_out("b", "3", "--from", tmp_path / "calibrated") == aside
    assert left_out("c", "4", "--from", tmp_path / "b") == aside
    assert left_out("d", "1", "--from", tmp_path / "c") == ([], ["take_1 (addition 3)"])


def test_the_new_judge_may_not_lie_inside_the_old(tmp_path, first, capsys):
    assert egotsr("teach", tmp_path, "--from", first, "--out", first / "next") == 2
    assert "must not lie inside" in capsys.readouterr().err


def test_a_judge_without_its_episodes_is_refused_at_once(tmp_path, capsys):
    assert egotsr("teach", tmp_path, "--from", DEMO_JUDGE, "--out", tmp_path / "out") == 2
    assert "Teach once from all the recordings" in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize("wording", ["Place the block onto the right.", "Shove it"])
def test_a_rewording_or_an_alias_reaches_the_task_and_the_status_says_so(first, wording):
    last = follow(first, wording)[-1]
    assert (last.state, last.status) == (State.DONE, f"followed as {PUSH!r}")


def test_an_unsure_wording_names_the_nearest_task(first):
    last = follow(first, "put the block on the left")[-1]
    assert (
        last.state is State.UNSURE
        and f"{PUSH!r}, the nearest" in last.status
        and "egotsr alias" in last.status
    )


@pytest.mark.parametrize(
    ("words", "said"),
    [(["wave", "--task", "dance"], "no task 'dance'"), (["..."], "words"), (["a\udcff"], "words")],
)
def test_an_unusable_alias_changes_nothing(first, capsys, words, said):
    before = contents(first)
    assert egotsr("alias", *words, "--judge", first) == 2
    assert said in capsys.readouterr().err and contents(first) == before
