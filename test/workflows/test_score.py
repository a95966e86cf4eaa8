import numpy as np
import pytest
from support.commands import egotsr
from support.outputs import metrics, rows
from support.recordings import write_video
from support.toys import TOYS, toys

from egotsr_ros.assets import DEMO_JUDGE
from egotsr_ros.data.sources import Selection
from egotsr_ros.workflows.replay import replay
from egotsr_ros.workflows.score import score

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
    assert [row["outcome"] for row in table] == ["success", "success", "failure", "success", "unsure"]
    assert [row["episode"] for row in table[1:3]] == [f"'{MARKUP}/run_1", "old/run_0"]
    good, _, bad, *_ = table
    assert len(toys()) - 5 < float(good["finished_at"]) <= len(toys()) and not good["failed_at"]
    assert 0.3 < float(bad["furthest"]) < 0.7 and bad["failed_subtask"] and float(bad["failed_at"]) > 5
    found = metrics(scored)
    assert [(one["name"], one["success_rate"]) for one in found["policies"]] == [(MARKUP, 1), ("old", 0.5)]
    assert not found["comparisons"][0]["more_than_chance"] and found["skipped"][0]["name"] == "old/run_3"


def test_the_page_folds_each_rollouts_frames_and_keeps_text_as_text(scored):
    page = (scored / "report.html").read_text(encoding="utf-8")
    assert page.count("<details>") == 5 and page.count("data:image/jpeg") >= 15 and MARKUP not in page


def test_a_persons_answer_goes_back_in(policies, scored, tmp_path):
    assert rows(scored / "review.csv") == [{"episode": "old/run_2", "task": TOYS, "outcome": ""}]
    answers = tmp_path / "review.csv"
    answers.write_text((scored / "review.csv").read_text().rstrip() + f"failure\n./{MARKUP}/run_0,,no\n")
    found = score(policies, DEMO_JUDGE, tmp_path / "out", selection=Selection(annotations=answers), rate=1)
    assert [(one["successes"], one["failures"]) for one in found["policies"]] == [(1, 1), (1, 2)]
    first = found["rollouts"][0]
    assert (first["decided_by"], first["judged"], first["finished_at"]) == ("annotation", "success", None)
    assert [row["episode"] for row in rows(tmp_path / "out" / "review.csv")] == [
        f"./{MARKUP}/run_0",
        "old/run_2",
    ]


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
