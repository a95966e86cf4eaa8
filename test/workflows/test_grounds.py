"""`DONE` needs a test of the judge on the task, a check against a reference, or the user's trust."""

import numpy as np
import pytest
from support.recordings import write_video
from support.scenes import crossing, picture, write_takes

from egotsr_ros.assets import DEMO_EPISODE, DEMO_JUDGE, DEMO_VLM
from egotsr_ros.core import EgotsrError, Frame, SourceError, State, Task
from egotsr_ros.data.sources import Selection, open_episodes
from egotsr_ros.workflows.calibrate import calibrate
from egotsr_ros.workflows.monitor import Monitor
from egotsr_ros.workflows.score import score
from egotsr_ros.workflows.teach import teach

PUSH = Task("push the block")


def last(monitor, images, task=PUSH, **options):
    *_, found = map(
        monitor.start(task, **options).update, (Frame(at / 3, one) for at, one in enumerate(images))
    )
    return found


def crossed(draw=picture):
    return list(map(draw, crossing(after=10)))


@pytest.mark.parametrize("calibrated", [False, True], ids=["never calibrated", "on its only episode"])
def test_an_untested_judge_is_unsure_of_the_end_until_it_is_trusted(tmp_path, server, calibrated):
    judge = tmp_path / "judge" if calibrated else server.url
    if calibrated:
        calibrate(
            write_takes(tmp_path / "takes", 1), server.url, judge, selection=Selection(task=PUSH.instruction)
        )
    doubted = last(Monitor.load(judge), crossed())
    assert doubted.state is State.UNSURE and "egotsr calibrate" in doubted.status
    assert last(Monitor.load(judge, trust_untested=True), crossed()).state is State.DONE


def test_toys_that_go_into_a_bin_finish_no_other_task():
    monitor, frames = Monitor.load(DEMO_VLM, "cpu"), list(open_episodes(DEMO_EPISODE)[0].frames(1))
    for instruction in ("fold the towel", "take the toys out of the bin"):
        assert State.DONE not in [one.state for one in map(monitor.start(Task(instruction)).update, frames)]


def test_with_a_reference_the_ending_has_to_show_what_the_reference_s_does(tmp_path, server):
    def lit(place):
        """A lamp comes on at the end. The judge sees only the block."""
        image = picture(place)
        image[85:115, 20:60] = (40, 255, 255) if place > 0.95 else image[85:115, 20:60]
        return image

    reference = write_video(tmp_path / "reference.mp4", crossed(lit), 3)
    shown, monitor = [one.image for one in open_episodes(reference)[0].frames()], Monitor.load(server.url)
    assert last(monitor, shown, reference=reference).state is State.DONE
    dark = last(monitor, crossed(), reference=reference)
    assert dark.state is State.UNSURE and "not in view" in dark.status
    assert (
        last(Monitor.load(server.url, trust_untested=True), crossed(), reference=reference).state
        is State.DONE
    )


@pytest.mark.parametrize(
    ("name", "reference", "episodes", "least"),
    [("allegro-peg", "rollout_000.mp4", "1-19", 5), ("allegro-tin", "rollout_102.mp4", "80-96", 0)],
)
def test_one_real_reference_passes_no_failure_and_fails_no_success(
    tmp_path, test_data, name, reference, episodes, least
):
    options = {"selection": Selection(episodes=episodes), "reference": test_data / name / reference}
    found = [
        (one["outcome"], one["judged"])
        for one in score(test_data / name, DEMO_JUDGE, tmp_path / "out", **options)["rollouts"]
    ]
    assert ("failure", "unsure") in found and not {("failure", "success"), ("success", "failure")} & set(
        found
    )
    assert found.count(("success", "success")) >= least


@pytest.mark.parametrize(
    "image",
    [np.zeros((3, 48, 64), np.float32), np.zeros((3, 48, 64), np.uint8), np.zeros((48, 64), np.uint8), None],
    ids=["floats", "channels first", "grey", "nothing"],
)
def test_a_picture_in_another_layout_is_refused_by_name(image):
    monitor = Monitor.load(DEMO_JUDGE, "cpu")
    tracker = monitor.start(monitor.tasks[0])
    for frame in (Frame(0, image), Frame(0, picture(0), (image,))):
        with pytest.raises(EgotsrError, match="height x width x 3 of uint8"):
            tracker.update(frame)


@pytest.mark.parametrize(
    ("name", "successes", "failures"),
    [
        ("allegro-peg", 14, 7),
        ("allegro-peg", 16, 14),
        pytest.param("allegro-tin", 14, 7, marks=pytest.mark.xfail(reason="two closed tins are missed")),
    ],
)
def test_real_failures_among_unlabelled_rollouts_are_not_learnt(
    tmp_path, test_data, name, successes, failures
):
    rows = [line.split(",") for line in (test_data / name / "annotations.csv").read_text().splitlines()[1:]]
    good, bad = ([row[0] for row in rows if row[2] == outcome] for outcome in ("success", "failure"))
    for folder, names in {"day": good[:successes] + bad[:failures], "later": bad[failures:]}.items():
        (tmp_path / folder).mkdir()
        for one in names:
            (tmp_path / folder / f"{one}.mp4").symlink_to(test_data / name / f"{one}.mp4")
    if 2 * failures > successes:
        with pytest.raises(SourceError, match=f"two different ways.*{bad[0]}"):
            teach(tmp_path / "day", tmp_path / "judge", selection=Selection(task="do it"))
        return
    summary = teach(tmp_path / "day", tmp_path / "judge", selection=Selection(task="do it"))
    assert set(bad[:failures]) <= {one["name"] for one in summary["episodes"]["left_out"]}
    assert score(tmp_path / "later", tmp_path / "judge", tmp_path / "scores")["policies"][0]["successes"] <= 1
