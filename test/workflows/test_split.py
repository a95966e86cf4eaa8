"""Long recordings, through every command that cuts them or must not take them for one attempt."""

import numpy as np
import pytest
from support.commands import egotsr
from support.outputs import metrics, rows
from support.recordings import EPOCH, camera_messages, text_message, write_messages, write_video

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE
from egotsr_ros.data.shards import ShardSet
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.workflows.split import split

RATE = 3


def shift(shares):
    """The demo's episode up to each share, a wait, and a reset that plays it backwards twice as fast."""
    episode = [frame.image for frame in open_episodes(DEMO_EPISODE)[0].frames(RATE)][RATE : -3 * RATE]
    images, spans = [], []
    for share in shares:
        done = episode[: round(share * len(episode))]
        images += done[:1] * 3 * RATE
        spans += [len(images) / RATE, (len(images) + len(done)) / RATE]
        images += done + done[-1:] * 3 * RATE + done[::-2]
    return images, spans


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    images, spans = shift([1, 0.6, 1])
    late = camera_messages(images, RATE, compressed=True, start=4)  # Annotations count from the bag's start.
    bag = write_messages(tmp_path_factory.mktemp("day") / "=day", [("/log", EPOCH, text_message("")), *late])
    return bag, [time + 4 for time in spans]


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    images, spans = shift([1] * 4)
    return write_video(tmp_path_factory.mktemp("demos") / "7.mp4", images, RATE), spans


def times(file):
    return [float(row[end]) for row in rows(file) if not row.get("subtask") for end in ("start", "end")]


def test_score_has_a_row_for_each_attempt_and_its_review_file_keeps_the_cuts(day, tmp_path):
    bag, spans = day
    assert egotsr("score", bag, "--judge", DEMO_JUDGE, "--out", tmp_path / "a") == 0
    first = metrics(tmp_path / "a")["rollouts"]
    assert [(one["episode"], one["outcome"]) for one in first] == [
        ("=day/0", "success"),
        ("=day/1", "failure"),
        ("=day/2", "success"),
    ]
    review = tmp_path / "a" / "review.csv"
    assert times(review) == pytest.approx(spans, abs=1.5)
    review.write_text(review.read_text().replace("bin,,", "bin,failure,", 1))
    assert egotsr("score", bag, "--judge", DEMO_JUDGE, "--annotations", review, "--out", tmp_path / "b") == 0
    again = metrics(tmp_path / "b")["rollouts"]
    assert [one["outcome"] for one in again] == ["failure", "failure", "success"]
    for key in ("episode", "judged"):
        assert [one[key] for one in again] == [one[key] for one in first]
    assert times(tmp_path / "b" / "review.csv") == pytest.approx(times(review), abs=0.01)


def test_label_and_replay_leave_out_the_resets_unless_told_not_to_split(day, tmp_path):
    bag, spans = day
    assert egotsr("label", bag, "--judge", DEMO_JUDGE, "--out", tmp_path / "l") == 0
    labelled = metrics(tmp_path / "l")["episodes"]
    assert [one["success"] for one in labelled] == [True, False, True]
    assert [one["start"] for one in labelled] == pytest.approx(spans[::2], abs=1.5)
    assert egotsr("replay", bag, "--judge", DEMO_JUDGE, "--out", tmp_path / "r") == 0
    replayed = metrics(tmp_path / "r")
    assert [one["outcome"] for one in replayed["episodes"]] == ["done", "not done", "done"]
    assert not replayed["episodes"][0]["alarm"] and replayed["next"].startswith("egotsr review")
    assert (
        egotsr("replay", bag, "--judge", DEMO_JUDGE, "--no-split", "--rate", 1, "--out", tmp_path / "w") == 0
    )
    assert len(metrics(tmp_path / "w")["episodes"]) == 1


def test_a_judge_s_mark_is_no_outcome_and_its_failures_are_not_taught_as_successes(day, tmp_path):
    bag, _ = day
    assert egotsr("split", bag, "--judge", DEMO_JUDGE, "--out", tmp_path / "cuts") == 0
    file = tmp_path / "cuts" / "annotations.csv"
    episodes = open_episodes(bag, Selection(annotations=file))
    assert [one.judged for one in episodes] == ["success", "failure", "success"]
    assert not any(one.outcome_known for one in episodes)
    assert egotsr("shard", bag, "--annotations", file, "--task", "tidy", "--out", tmp_path / "shards") == 0
    (skipped,) = ShardSet.open(tmp_path / "shards").skipped
    assert skipped.name == "=day/1" and "egotsr review" in skipped.reason


def test_one_recording_of_demonstrations_becomes_shards_in_two_commands(demos, tmp_path, capsys):
    video, spans = demos
    assert egotsr("shard", video, "--task", "tidy", "--out", tmp_path / "whole") == 2
    assert "seems to hold 4 attempts" in capsys.readouterr().err
    assert egotsr("teach", video, "--task", "tidy", "--out", tmp_path / "judge") == 2
    assert "egotsr split" in capsys.readouterr().err
    assert egotsr("split", video, "--task", "tidy", "--out", tmp_path / "cuts") == 0
    file = tmp_path / "cuts" / "annotations.csv"
    assert times(file) == pytest.approx(spans, abs=1.5)
    assert egotsr("shard", video, "--annotations", file, "--out", tmp_path / "shards") == 0
    assert [one.task for one in ShardSet.open(tmp_path / "shards").episodes("all")] == ["tidy"] * 4
    assert egotsr("shard", video, "--task", "tidy", "--no-split", "--out", tmp_path / "whole") == 0


def test_a_marked_attempt_finds_the_others_and_keeps_what_was_said_of_it(demos, tmp_path):
    video, spans = demos
    start, end = spans[2:4]
    marked = tmp_path / "marked.csv"
    marked.write_text(
        f"episode,task,subtask,start,end,outcome\n./7,tidy,,{start},{end},success\n./7,,all,{start},{end},\n"
    )
    found = split(video, tmp_path / "cuts", selection=Selection(annotations=marked))["attempts"]
    assert [one[key] for one in found for key in ("start", "end")] == pytest.approx(spans, abs=1.5)
    episodes = open_episodes(video, Selection(annotations=tmp_path / "cuts" / "annotations.csv"))
    assert [(one.task, one.outcome_known, len(one.subtasks)) for one in episodes] == [
        ("tidy", place == 1, place == 1) for place in range(4)
    ]


@pytest.mark.parametrize("frames", [1, 2, 60], ids=["one frame", "two frames", "nothing moves"])
def test_clips_of_one_attempt_or_none_stay_whole(frames, tmp_path):
    still = write_video(tmp_path / "still.mp4", [np.full((48, 64, 3), 90, np.uint8)] * frames, RATE)
    found = split([DEMO_EPISODE, still], tmp_path / "cuts")
    assert [one["start"] for one in found["attempts"]] == [None, None] and not found["skipped"]
    assert (
        len(open_episodes([DEMO_EPISODE, still], Selection(annotations=tmp_path / "cuts/annotations.csv")))
        == 2
    )


def test_an_unreadable_recording_is_named(tmp_path, capsys):
    (tmp_path / "bad.mp4").write_bytes(b"no video")
    assert egotsr("split", tmp_path / "bad.mp4", "--out", tmp_path / "cuts") == 2
    assert "not a readable video" in capsys.readouterr().err and not (tmp_path / "cuts").exists()
