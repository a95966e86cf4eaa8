"""Goals from Python, on the code that the action uses."""

import time

import numpy as np
import pytest
from support.cards import TIDY
from support.painted import Painted, picture
from support.recordings import number_of
from threadpoolctl import threadpool_info, threadpool_limits

from egotsr_ros.core import EgotsrError, State
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.workflows.watch import ErrorCode, Watch


@pytest.fixture
def judge(tmp_path):
    return Painted(tmp_path / "judge")


def play(watch, percents):
    for percent in percents:
        watch.show(picture(percent))
        time.sleep(0.02)


def hold(watch, percent, until, noisy=True):
    for _ in range(3000):
        if until():
            return
        watch.show(picture(percent, noisy))
        time.sleep(0.02)
    pytest.fail(f"it stayed at {watch.progress}")


def answer(watch, goal, percent, noisy=True):
    hold(watch, percent, lambda: goal.answer is not None, noisy)
    return goal.wait()


def test_a_cycle_of_goals_is_counted_and_recorded_and_its_reset_raises_no_alarm(judge, tmp_path):
    states = []
    with Watch(
        judge, record=tmp_path / "day", on_progress=lambda one: states.append(one.estimate.state)
    ) as watch:
        assert answer(watch, watch.wait_for_reset(), 0)
        goal = watch.monitor(fresh=True, timeout=60)
        play(watch, np.linspace(0, 100, 50))
        done = answer(watch, goal, 100)
        assert done and done.progress.valid and done.progress.state is State.DONE and not done.message
        assert watch.counts == {"success": 1, "failure": 0, "unsure": 0}
        goal, before = watch.wait_for_reset(), len(states)
        play(watch, [*np.linspace(100, 50, 10), *[50] * 40])
        assert answer(watch, goal, 0) and not {State.STALLED, State.REGRESSING} & set(states[before:])
    (episode,) = open_episodes(tmp_path / "day")
    numbers = [number_of(frame.image) for frame in episode.frames()]
    assert (episode.task, episode.judged) == (TIDY.instruction, "success") and numbers[0] < 15 < 95 < numbers[
        -1
    ]


@pytest.mark.parametrize(
    ("limits", "code"), [({"timeout": 0.4}, ErrorCode.TIMEOUT), ({"stall_timeout": 0.4}, ErrorCode.STALLED)]
)
def test_a_limit_ends_a_goal(judge, limits, code):
    with Watch(judge) as watch:
        ended = answer(watch, watch.monitor(**limits), 40)
    assert not ended and ended.error is code and sum(watch.counts.values()) == 1


def test_a_frozen_camera_is_lost_even_on_a_finished_scene_unless_repeats_are_allowed(judge):
    with Watch(judge, frame_timeout=0.5) as watch:
        ended = answer(watch, watch.monitor(), 100, noisy=False)
        assert (
            ended.error is ErrorCode.CAMERA_LOST and "repeats" in ended.message and not watch.progress.valid
        )
    with Watch(judge, allow_repeats=True) as watch:
        assert answer(watch, watch.monitor(), 100, noisy=False).message.startswith("already finished")


def test_a_goal_waits_for_its_first_picture_however_long_none_was_shown(judge):
    with Watch(judge, frame_timeout=0.5) as watch:
        assert watch.monitor().wait(30).error is ErrorCode.CAMERA_LOST
        goal = watch.monitor()
        with pytest.raises(TimeoutError):
            goal.wait(0.15)
        assert answer(watch, goal, 100)


def test_a_slow_judge_skips_to_the_newest_picture(judge):
    judge.slowness = 0.3
    with Watch(judge) as watch:
        play(watch, range(30))
        hold(watch, 90, lambda: 90 in judge.seen)
    assert len(judge.seen) < 15


def test_every_goal_gets_an_answer_and_a_refused_one_replaces_nothing(judge):
    with Watch(judge, frame_timeout=60) as watch:
        first = watch.monitor()
        for asked in ({"instruction": "fold the towel"}, {"timeout": -1}, {"until_subtask": 9}):
            with pytest.raises(EgotsrError):
                watch.monitor(**asked)
        assert first.answer is None
        second = watch.monitor()
        second.cancel()
        third = watch.monitor()
        with pytest.raises(EgotsrError, match="uint8"):
            watch.show(np.zeros((4, 4, 3)))
    assert [(bool(one.answer), one.answer.error, one.answer.cancelled) for one in (first, second, third)] == [
        (False, ErrorCode.REPLACED, False),
        (False, ErrorCode.NONE, True),
        (False, ErrorCode.JUDGE_FAILED, False),
    ]


def test_a_callback_that_fails_costs_no_answer(judge, caplog):
    with Watch(judge, on_progress=int, on_attempt=int) as watch:
        assert answer(watch, watch.monitor(timeout=0.4), 40).error is ErrorCode.TIMEOUT
    assert "callback" in caplog.text


def test_a_file_is_refused_as_the_folder_to_record_in(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(EgotsrError, match="cannot record in"):
        Watch("never-loaded", record=tmp_path / "taken")


def test_numpy_takes_one_thread_until_the_last_watch_closes(judge):
    def threads():
        return {one["num_threads"] for one in threadpool_info() if "numpy" in one["filepath"]}

    with threadpool_limits(2, "blas"):
        with Watch(judge) as first, Watch(judge):
            first.close()
            assert threads() == {1}
        assert threads() == {2}
