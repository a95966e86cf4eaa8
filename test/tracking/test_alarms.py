"""What an executor relies on. Curves are straight lines between corners of (seconds, completion)."""

import pickle
from dataclasses import fields, replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from egotsr_ros.calibration.evidence import RecordedEvidence
from egotsr_ros.core import EgotsrError, Progress, State
from egotsr_ros.tracking import Evidence, Overrides, Tracker, TrackerConfig
from egotsr_ros.tracking.evidence import SPREAD, around
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.goals import GoalChecker, GoalLimits

CONFIG = TrackerConfig(seconds=10, patience=5, start_patience=8, fall=0.2, losses=2, finished_above=0)
RATES = pytest.mark.parametrize("rate", [3, 10, 30])
ANY_RATE = st.sampled_from([3, 5, 10, 30])
QUICK = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def sampled(corners, rate):
    seconds, heights = zip(*corners, strict=True)
    times = np.arange(0, seconds[-1], 1 / rate)
    return times.tolist(), np.interp(times, seconds, heights).tolist()


def follow(times, curve, config=CONFIG, still=lambda time: 0, **options):
    """A value of None is a frame that cannot be read."""
    tracker = Tracker(RecordedEvidence(), config, **options)
    frames = (
        Evidence(problem="covered") if one is None else Evidence(around(one, SPREAD), 5 if one > 0.97 else -5)
        for one in curve
    )
    return [tracker.follow(at, [one], still=still(at)) for at, one in zip(times, frames, strict=True)]


def changes(estimates):
    """Return each stretch's state, with its first time."""
    return [(state.name, next(run).time) for state, run in groupby(estimates, lambda one: one.state)]


def names(corners, rate, config=CONFIG, **options):
    return [name for name, _ in changes(follow(*sampled(corners, rate), config, **options))]


def first(estimates, state):
    return next(one.time for one in estimates if one.state is state)


def test_there_are_few_thresholds():
    assert len(fields(TrackerConfig)) <= 20


@QUICK
@given(ANY_RATE, st.floats(0.2, 0.8), st.floats(1.1, 4), st.lists(st.floats(0, 1), min_size=1, max_size=5))
def test_a_stuck_robot_is_stalled_whatever_single_frames_say(rate, stop, every, misread):
    times, curve = sampled([(0, 0), (10 * stop, stop), (40, stop)], rate)
    for number, frame in enumerate(range(round((10 * stop + 1.5) * rate), len(curve), int(every * rate) + 1)):
        curve[frame] = misread[number % len(misread)]
    estimates = follow(times, curve)
    assert {one.state for one in estimates if one.time > 10 * stop + CONFIG.patience + 2} == {State.STALLED}
    goal = GoalChecker(GoalLimits(stall_timeout=6), CONFIG, 5, now=0)
    ended = next((one.time, *end) for one in estimates if (end := goal.update(one.time, one, ErrorCode.NONE)))
    assert ended[1] is ErrorCode.STALLED and ended[0] < 10 * stop + 8


@QUICK
@given(ANY_RATE, st.floats(2, 40), st.floats(0.3, 0.8), st.floats(0, 0.07), st.sampled_from([None, 0.9]))
def test_a_patience_of_n_seconds_is_n_seconds(rate, patience, stop, dip, goal):
    """Neither a dip nor a goal image changes it."""
    end = 10 * stop
    corners = [(0, 0), (end, stop), (end + 1, stop), (end + 1.2, stop - dip), (end + 45, stop - dip)]
    estimates = follow(*sampled(corners, rate), Overrides(patience=patience).apply(CONFIG), goal=goal)
    assert first(estimates, State.STALLED) - end == pytest.approx(patience, abs=0.8)


@QUICK
@given(ANY_RATE, st.floats(0, 7), st.floats(0.5, 60))
def test_time_spent_unsure_raises_no_alarm(rate, begin, seconds):
    times, curve = sampled(
        [(0, 0), (begin + 0.01, begin / 10), (begin + seconds, begin / 10), (11 + seconds, 1)], rate
    )
    curve = [None if begin <= at < begin + seconds else one for at, one in zip(times, curve, strict=True)]
    config = replace(CONFIG, still_patience=3.5)
    estimates = follow(times, curve, config, lambda at: at - begin if begin < at < begin + seconds + 1 else 0)
    assert not {one.state for one in estimates} & {State.STALLED, State.REGRESSING}


@pytest.mark.parametrize(
    ("corners", "states"),
    [
        ([(0, 0), (2, 0), (12, 1), (15, 1)], "STARTING ADVANCING DONE"),
        ([(0, 0), (12, 0)], "STARTING STALLED"),
        ([(0, 0), (5, 0.5), (14, 0.5), (19, 1), (21, 1)], "STARTING ADVANCING STALLED ADVANCING DONE"),
        ([(0, 0), (7, 0.7), (12, 0.2), (18, 0.8)], "STARTING ADVANCING REGRESSING ADVANCING"),
        ([(0, 0), (7, 0.7), (7.1, 0.2), (30, 0.2)], "STARTING ADVANCING REGRESSING STALLED"),
        (
            [(0, 0), (10, 1), (40, 1), (40.1, 0), (42, 0), (48, 0.6)],
            "STARTING ADVANCING DONE STARTING ADVANCING",
        ),
    ],
    ids=["good", "never starts", "a pause", "a retry", "a drop", "the next cycle"],
)
def test_each_rate_gives_the_same_states_within_a_second(corners, states):
    slow, *quick = (changes(follow(*sampled(corners, rate))) for rate in (3, 10, 30))
    for found in (slow, *quick):
        assert [name for name, _ in found] == states.split()
        assert [time for _, time in found] == pytest.approx([time for _, time in slow], abs=1)


@RATES
def test_a_steady_decline_is_regressing_long_before_it_is_a_deep_fall(rate):
    estimates = follow(*sampled([(0, 0), (7, 0.7), (13, 0.4)], rate), replace(CONFIG, fall=0.5))
    assert 9 < first(estimates, State.REGRESSING) < 10.5


@RATES
@pytest.mark.parametrize(
    "dip",
    [[(7.2, 0.4), (10, 0.4), (10.5, 0.7)], [(8, 0.63), (8.5, 0.7), (9.5, 0.63), (10, 0.7), (10.5, 0.63)]],
    ids=["all at once", "with gains between"],
)
def test_a_misreading_is_no_steady_decline(rate, dip):
    config = replace(CONFIG, fall=0.5, patience=9)
    assert names([(0, 0), (7, 0.7), *dip, (13, 0.9)], rate, config) == ["STARTING", "ADVANCING"]


def test_a_user_s_fall_is_the_only_rule_for_regressing():
    config = Overrides(fall=0.5, patience=20).apply(CONFIG)
    assert names([(0, 0), (7, 0.7), (12, 0.4)], 3, config) == ["STARTING", "ADVANCING"]


@pytest.mark.parametrize("rate", [1, 3, 10, 30])
def test_a_stale_first_frame_raises_no_alarm(rate):
    times, curve = sampled([(0, 0), (3, 0), (10, 0.7)], rate)
    assert {one.state for one in follow(times, [1.0, *curve[1:]])} == {State.STARTING, State.ADVANCING}


@RATES
def test_a_goal_image_changes_no_alarm(rate):
    corners = [(0, 0), (3, 0.3), (3.2, 0.22), (5, 0.22), (5.2, 0.28), (12, 0.28)]
    config = replace(CONFIG, fall=0.15)
    assert (
        names(corners, rate, config, goal=0.35)
        == names(corners, rate, config)
        == ["STARTING", "ADVANCING", "STALLED"]
    )


@RATES
def test_a_still_picture_is_a_stall_sooner_but_not_before_the_start(rate):
    config = replace(CONFIG, patience=20, still_patience=3.5)
    estimates = follow(
        *sampled([(0, 0), (5, 0), (9, 0.4), (20, 0.4)], rate), config, lambda at: at % 9 * (not 5 < at < 9)
    )
    assert first(estimates, State.STALLED) == pytest.approx(12.5, abs=0.4)


def test_an_arm_that_sways_stays_stalled():
    sways = [(at, 0.5 - 0.1 * (at % 2)) for at in range(6, 40)]
    assert names([(0, 0), (5, 0.5), *sways], 3) == ["STARTING", "ADVANCING", "STALLED"]


def test_memory_grows_neither_with_time_nor_much_with_the_rate():
    def size(seconds, rate):
        tracker = Tracker(RecordedEvidence(), CONFIG)
        for time in np.arange(0, seconds, 1 / rate).tolist():
            tracker.follow(time, [Evidence(around(0.5, SPREAD))])
        return len(pickle.dumps(tracker.history))

    assert size(300, 3) < size(30, 3) + 16 and size(30, 30) < 1.5 * size(30, 3)


def test_a_goal_s_stall_timeout_may_be_longer_than_any_of_the_judge_s_thresholds():
    goal = GoalChecker(GoalLimits(stall_timeout=90), CONFIG, 5, now=0)
    goal.override(Overrides(patience=2))
    ends = (at for at in range(200) if goal.update(at, Progress(at, 0.5, 1, State.STALLED), ErrorCode.NONE))
    assert next(ends) == 90


def test_a_goal_image_does_not_turn_a_wobble_into_progress():
    wobbles = [(at, 0.2 - 0.07 * (at // 2 % 2)) for at in range(3, 60)]
    goal = GoalChecker(GoalLimits(stall_timeout=10), replace(CONFIG, fall=0.15), 5, now=0)
    estimates = follow(*sampled([(0, 0), (2, 0.2), *wobbles], 3), goal=0.35)
    assert next(one.time for one in estimates if goal.update(one.time, one, ErrorCode.NONE)) < 14


@pytest.mark.parametrize("time", [np.nan, np.inf])
def test_a_time_that_is_no_number_is_refused_and_spoils_nothing(time):
    tracker, frame = Tracker(RecordedEvidence(), CONFIG), [Evidence(around(0.5, SPREAD))]
    with pytest.raises(EgotsrError, match="number of seconds"):
        tracker.follow(time, frame)
    assert tracker.follow(0, frame).completion == pytest.approx(0.5, abs=0.01)
