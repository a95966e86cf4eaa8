"""What is made of the estimates: smoothing, the seconds left, and a reward."""

from dataclasses import replace

import numpy as np
import pytest
from support.judges import CONFIG, Oracle, ladder_tracker

from egotsr_ros.core import Frame, State, Task
from egotsr_ros.judges.ladder import LadderEvidence
from egotsr_ros.reports.reward import Reward

RISE = np.linspace(0, 1, 31).tolist()


def follow(positions, noise=0.0, **options):
    tracker, estimates, views = ladder_tracker(Oracle(noise), Task("go", ("a", "b")), **options), [], []
    for estimate in map(tracker.update, (Frame(n / 3, at) for n, at in enumerate(positions))):
        estimates.append(estimate)
        views.append(tracker.views)
    return estimates, tracker.revise(estimates, views)


def error(estimates, positions):
    return np.abs(np.subtract([one.completion for one in estimates], positions)).mean()


def test_hindsight_lessens_noise():
    positions = np.linspace(0, 1, 200).tolist()
    live, revised = follow(positions, noise=0.06)
    assert error(revised, positions) < 0.95 * error(live, positions)


def test_hindsight_is_the_same_in_both_directions_and_keeps_a_fall():
    positions = RISE[:20] + RISE[20:5:-1]
    there, back = ([one.completion for one in follow(way)[1]] for way in (positions, positions[::-1]))
    assert there == pytest.approx(back[::-1], abs=0.01) and there[-1] < max(there) - 0.35


def test_with_hindsight_done_starts_at_its_first_frame_and_a_strange_frame_stays_unsure():
    live, revised = follow([*RISE[:10], 9.0, *RISE[11:], 1.0, 1.0, 1.0])
    first = [[one.state for one in run].index(State.DONE) for run in (live, revised)]
    assert first == [32, 30] and revised[10] == live[10] and live[10].remaining is None


@pytest.mark.parametrize(("slowness", "low", "high"), [(1, 2.7, 3.7), (3, 6.5, 10)])
def test_the_seconds_left_follow_the_attempts_own_pace(slowness, low, high):
    live, _ = follow([0.0] * 6 + np.linspace(0, 1, 30 * slowness + 1).tolist() + [1.0] * 3)
    assert live[5].remaining == pytest.approx(CONFIG.seconds, abs=0.3)
    assert low < live[6 + 21 * slowness].remaining < high and live[-1].remaining == 0


@pytest.mark.parametrize("frame", [4, 15])
def test_the_seconds_left_grow_in_a_stall_and_completion_does_not(frame):
    live, _ = follow(RISE[: frame + 1] + [RISE[frame]] * 30)
    assert live[-1].remaining > 1.5 * live[frame + 1].remaining
    assert live[-1].completion == pytest.approx(RISE[frame], abs=0.02)


@pytest.mark.parametrize(
    "before",
    [[0.0] * 90, RISE[:25], RISE + [1.0] * 30, RISE + [1.0] * 3 + [0.0] * 90, RISE + [1.0] * 3 + [9.0] * 90],
    ids=["a long wait", "a retry", "the next cycle", "a wait between cycles", "a reset out of sight"],
)
def test_the_seconds_left_start_anew_with_the_robot(before):
    live, _ = follow(before * 3 + [0.0] * 3 + RISE[:16])
    assert live[-1].remaining == pytest.approx(CONFIG.seconds / 2, abs=1)


def test_without_demonstrations_the_seconds_left_wait_for_a_gain(monkeypatch):
    monkeypatch.setattr(LadderEvidence, "knows_pace", False)
    live, _ = follow(RISE, config=replace(CONFIG, seconds=30))
    assert live[3].remaining is None and live[20].remaining == pytest.approx(10 / 3, abs=0.7)


def test_a_return_depends_on_the_ends_alone():
    def earned(*frames):
        reward = Reward()
        return sum(reward.update(*frame) for frame in frames)

    start, middle, done = (0.1, False), (0.5, False), (1.0, True)
    assert earned(start, done) == earned(start, done, middle, (None, False), done) == pytest.approx(1.9)
    assert earned(start, done, (0.95, False)) == pytest.approx(1.85)
    assert earned(start, done, middle) == pytest.approx(0.4)


def test_a_scale_changes_completion_live_and_with_hindsight_and_no_state():
    positions = RISE[:25] + RISE[25:10:-1] + RISE[10:] + [1.0] * 3
    scaled = follow(positions, config=replace(CONFIG, scale=(0.0, 0.7, 1.0)))
    for plain, estimates in zip(follow(positions), scaled, strict=True):
        wanted = np.interp([one.completion for one in plain], (0, 0.5, 1), (0, 0.7, 1))
        assert [one.completion for one in estimates] == pytest.approx(wanted)
        assert [one.state for one in estimates] == [one.state for one in plain]
        assert {State.REGRESSING, State.DONE} < {one.state for one in estimates}


def test_with_a_goal_image_a_scale_changes_no_alarm():
    positions = RISE[:13] + RISE[12:3:-1] + [RISE[4]] * 12
    plain, _ = follow(positions, goal=0.5)
    scaled, _ = follow(positions, goal=0.7, config=replace(CONFIG, scale=(0.0, 0.7, 1.0)))
    assert [one.state for one in scaled] == [one.state for one in plain]
    assert State.REGRESSING in {one.state for one in plain}


def test_with_hindsight_the_finished_subtasks_agree_with_the_subtask_and_with_done():
    _, revised = follow([*RISE, 1.0, 1.0, 1.0])
    wanted = [2 if one.state is State.DONE else one.subtask_index for one in revised]
    assert [one.finished_subtasks for one in revised] == wanted and set(wanted) == {0, 1, 2}
