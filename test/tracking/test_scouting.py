import numpy as np
import pytest
from support.judges import LADDER, Oracle

from egotsr_ros.core import Frame, State, Task
from egotsr_ros.tracking import LadderTracker
from egotsr_ros.tracking.goal import GoalTracker
from egotsr_ros.tracking.scouting import LATEST, Glimpse, ScoutedTracker

HZ = 30
RISE = np.concatenate([np.linspace(0, 1, 10 * HZ), np.ones(2 * HZ)])


def honest(image):
    return Glimpse(min(image, 1), 5.0 if 0.97 <= image <= 1 else -5.0, 2.0 if image > 1.5 else 0.0)


def follow(images, scout=honest):
    judge = Oracle()
    tracker = ScoutedTracker(LadderTracker(judge, Task("tidy", ("a", "b")), LADDER), scout)
    return [tracker.update(Frame(index / HZ, image)) for index, image in enumerate(images)], len(judge.calls)


def test_the_scout_fills_in_between_few_verdicts():
    estimates, verdicts = follow(RISE)
    assert 12 / LATEST <= verdicts <= len(RISE) / 7
    assert [one.completion for one in estimates] == pytest.approx(RISE, abs=0.04)
    assert len({one.completion for one in estimates}) > 250 and estimates[-1].state is State.DONE


def test_the_judge_corrects_a_scout_that_is_off():
    estimates, _ = follow(RISE, lambda image: Glimpse(0.5 * image + 0.3, -5.0, 0.0))
    assert [one.completion for one in estimates] == pytest.approx(RISE, abs=0.06)
    assert estimates[-1].state is State.DONE


@pytest.mark.parametrize("wild", [1.0, np.nan])
def test_a_scout_can_finish_neither_the_task_nor_a_subtask(wild):
    curve = iter(np.clip(np.arange(300) % 9 / 8 * wild, 0, 1))
    estimates, _ = follow([0.42] * 300, lambda _: Glimpse(next(curve), 9.0, 0.0))
    assert {one.subtask_index for one in estimates} == {0} and max(one.completion for one in estimates) < 0.6
    assert State.DONE not in {one.state for one in estimates}


@pytest.mark.parametrize(("image", "state"), [(2.0, State.UNSURE), (0.9, State.STALLED)])
def test_done_ends_with_the_first_frame_that_does_not_show_it(image, state):
    estimates, _ = follow([*RISE, image])
    assert [one.state for one in estimates[-2:]] == [State.DONE, state]


def test_only_the_judge_says_that_a_goal_image_is_reached():
    scouted = ScoutedTracker(LadderTracker(Oracle(), Task("tidy"), LADDER), honest)
    tracker = GoalTracker(scouted, LADDER.calibration, 0.5)
    estimates = [tracker.update(Frame(index / 6, 0.5)) for index in range(9)]
    first = [one.state for one in estimates].index(State.DONE)
    assert [one.judged for one in estimates[: first + 1]] == [True, False, False, False, True]
    assert {one.state for one in estimates[first:]} == {State.DONE}
