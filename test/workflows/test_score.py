import numpy as np
import pytest
from support.commands import egotsr
from support.outputs import metrics, rows
from support.recordings import write_video
from support.toys import TOYS, toys

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.core import SourceError
from egotsr_ros.data.sources import Selection
from egotsr_ros.reports.policies import Rollout
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.replay import replay
from egotsr_ros.workflows.score import _warnings, score

MARKUP = "=<b>new"


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    """Both number their rollouts from 0."""
    folder, good = tmp_path_factory.mktemp("policies"), toys()
    half = good[: len(good) // 2]
    for name, rollouts in {
        MARKUP: [good, good],
        "old": [half, good, [*half, np.zeros_like(good[0])]],
    }.items():
        for number, images in enumerate(rollouts):
            write_video(folder / name / f"run_{number}.mp4", images, 1)
    (folder / "old" / "run_3.mp4").write_bytes(b"not a video")
    return [folder / MARKUP, folder / "old"]


@pytest.fixture(scope="module")
def scored(policies, tmp_path_factory):
    out = tmp_path_factory.mktemp("scored") / "out"
    assert egotsr("score", *policies, "--judge", DEMO_JUDGE, "--rate", 1, "--out", out) == 0
    return out


def test_each_rollout_and_policy_has_its_figures(scored):
    table = rows(scored / "scores.csv")
    assert [row["outcome"] for row in table] == [
        "success",
        "success",
        "failure",
        "success",
        "unsure",
        "unsure",
    ]
    assert [row["episode"] for row in table[1:3]] == [f"'{MARKUP}/run_1", "old/run_0"]
    good, _, bad, *_ = table
    assert len(toys()) - 5 < float(good["finished_at"]) <= len(toys()) and not good["failed_at"]
    assert 0.3 < float(bad["furthest"]) < 0.7 and bad["failed_subtask"] and float(bad["failed_at"]) > 5
    found = metrics(scored)
    assert [(one["name"], one["success_rate"]) for one in found["policies"]] == [(MARKUP, 1), ("old", 0.5)]
    assert not found["comparisons"][0]["more_than_chance"] and "cannot be read" in table[-1]["reason"]


def test_the_page_folds_each_rollouts_frames_and_keeps_text_as_text(scored):
    page = (scored / "report.html").read_text(encoding="utf-8")
    assert page.count("<details>") == 6 and page.count("data:image/jpeg") >= 15 and MARKUP not in page


def test_a_persons_answer_goes_back_in(policies, scored, tmp_path):
    assert rows(scored / "review.csv") == [
        {"episode": f"old/run_{n}", "task": TOYS, "outcome": ""} for n in (2, 3)
    ]
    answers = tmp_path / "review.csv"
    answers.write_text(
        (scored / "review.csv").read_text().replace(",\n", ",failure\n") + f"./{MARKUP}/run_0,,no\n"
    )
    found = score(policies, DEMO_JUDGE, tmp_path / "out", selection=Selection(annotations=answers), rate=1)
    assert [(one["successes"], one["failures"]) for one in found["policies"]] == [(1, 1), (1, 3)]
    first = found["rollouts"][0]
    assert (first["decided_by"], first["judged"], first["finished_at"]) == ("annotation", "success", None)
    assert [row["episode"] for row in rows(tmp_path / "out" / "review.csv")] == [
        f"./{MARKUP}/run_0",
        "old/run_2",
        "old/run_3",
    ]


def test_an_answer_reaches_its_own_part_of_a_recording_and_no_other_policy(tmp_path):
    for policy in "ab":
        write_video(tmp_path / policy / "day.mp4", [np.zeros_like(toys()[0])] * 4, 1)
    notes = tmp_path / "notes.csv"
    notes.write_text("episode,start,end,outcome\nday,0,2,\nday,2,4,\n")

    def scored(policy, out):
        found = score(tmp_path / policy, DEMO_JUDGE, tmp_path / out, selection=Selection(annotations=notes))
        return [one["outcome"] for one in found["rollouts"]]

    assert scored("a", "first") == ["unsure"] * 2
    notes.write_text((tmp_path / "first" / "review.csv").read_text().replace(",,2.0", ",success,2.0"))
    assert scored("a", "second") == ["unsure", "success"]
    with pytest.raises(SourceError, match="names none"):
        scored("b", "third")


def test_the_review_file_keeps_exclusions_and_the_cuts_that_were_not_chosen(tmp_path):
    for name in ("day", "spoilt"):
        write_video(tmp_path / "a" / f"{name}.mp4", [np.zeros_like(toys()[0])] * 6, 1)
    notes = tmp_path / "notes.csv"
    notes.write_text("episode,start,end,outcome\nday,0,2,failure\nday,2,4,\nday,4,6,exclude\nspoilt,,,skip\n")
    score(tmp_path / "a", DEMO_JUDGE, tmp_path / "out", selection=Selection(annotations=notes, episodes="1"))
    kept = {(row["episode"], row["start"], row["outcome"]) for row in rows(tmp_path / "out" / "review.csv")}
    assert kept == {
        ("a/day", "0.0", "failure"),
        ("a/day", "2.0", ""),
        ("a/day", "4.0", "exclude"),
        ("a/spoilt", "", "exclude"),
    }


@pytest.mark.parametrize(
    ("against", "good", "least"), [("--reference", "success", 0.5), ("untested task", "unsure", 0)]
)
def test_without_a_tested_judge_nothing_fails_and_there_is_no_rate(
    policies, tmp_path, capsys, monkeypatch, against, good, least
):
    words = ["--episodes", "0,1", "--rate", 1, "--judge", DEMO_JUDGE, "--out", tmp_path / "out"]
    if against == "--reference":
        words += [against, policies[0] / "run_0.mp4"]
    else:  # This judge cannot vouch for a good ending either.
        monkeypatch.setattr(Monitor, "tested", lambda *_: False)
    assert egotsr("score", policies[1], *words) == 0
    found = metrics(tmp_path / "out")
    (policy,) = found["policies"]
    assert [one["outcome"] for one in found["rollouts"]] == ["unsure", good]
    assert (policy["failures"], policy["success_rate"], policy["bounds"]) == (0, None, [least, 1])
    for text in (capsys.readouterr().out, (tmp_path / "out" / "report.html").read_text(encoding="utf-8")):
        assert all(
            part in text for part in ("no rate yet", f"{least:.0%} and 100%", "review.csv", "egotsr teach")
        )


def test_policies_may_link_to_one_file(tmp_path):
    video = write_video(tmp_path / "run.mp4", toys()[:2], 1)
    for policy in "ab":
        (tmp_path / policy).mkdir()
        (tmp_path / policy / "run.mp4").symlink_to(video)
    found = score([tmp_path / "a", tmp_path / "b"], DEMO_JUDGE, tmp_path / "out")
    assert [one["rollouts"] for one in found["policies"]] == [1, 1] and not found["warnings"]


def test_a_policy_of_which_nothing_is_selected_is_refused(policies, tmp_path, capsys):
    assert egotsr("score", *policies, "--episodes", 2, "--judge", DEMO_JUDGE, "--out", tmp_path / "out") == 2
    assert f"{MARKUP} is selected" in capsys.readouterr().err


def test_the_last_frame_decides_though_sampling_would_miss_it(tmp_path):
    images = [image for image in toys()[:-6] for _ in range(3)]
    video = write_video(tmp_path / "run.mp4", [*images, toys()[-1]], 3)
    (found,) = score(video, DEMO_JUDGE, tmp_path / "out", rate=0.7)["rollouts"]
    assert found["outcome"] == "success" and found["finished_at"] <= found["seconds"]


@pytest.mark.parametrize("second", [".", "..", "run_0.mp4"])
def test_sources_that_share_rollouts_are_refused(policies, tmp_path, capsys, second):
    assert (
        egotsr("score", policies[1], policies[1] / second, "--judge", DEMO_JUDGE, "--out", tmp_path / "out")
        == 2
    )
    assert "share rollouts" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_replay_keeps_apart_two_folders_episodes_of_one_number(policies, tmp_path):
    found = replay(policies, DEMO_JUDGE, tmp_path / "out", selection=Selection(episodes="0"), rate=1)
    ends = {one["name"]: one["done_at"] is not None for one in found["episodes"]}
    assert ends == {f"{MARKUP}/run_0": True, "old/run_0": False}


def test_real_rollouts_that_go_through_one_motion_are_told_apart(test_data, tmp_path):
    source = test_data / "allegro-peg"
    labels = {row["episode"].removesuffix(".mp4"): row["outcome"] for row in rows(source / "annotations.csv")}
    good = [name for name in sorted(labels) if labels[name] == "success"]
    taught = [source / f"{name}.mp4" for name in good[:20]]
    assert egotsr("teach", *taught, "--task", "put the peg in the cup", "--out", tmp_path / "judge") == 0
    unseen = ",".join(name[-3:] for name in labels if name not in good[:20])
    found = score(source, tmp_path / "judge", tmp_path / "out", selection=Selection(episodes=unseen))
    assert found["policies"][0]["success_rate"] == pytest.approx(10 / 35, abs=0.1)


def test_policies_that_met_the_tasks_unequally_often_are_warned_of():
    def warned(**policies):
        rest = ("failure", "judge", "failure", 0, None, None, "", 9, "")
        return _warnings(
            [Rollout(name, "e", task, *rest) for name, tasks in policies.items() for task in tasks], 0
        )

    assert not warned(a="xy", b="xxyy") and "equally often" in warned(a="xxy", b="xyy")[0]
