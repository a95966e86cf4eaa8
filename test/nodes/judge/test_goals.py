import math

import pytest
from support.judges import CONFIG

from egotsr_ros.core import EgotsrError, Progress, State
from egotsr_ros.tracking.config import Overrides
from egotsr_ros.workflows.cycles import Aim
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.goals import GoalChecker, GoalLimits


def play(frames, **terms):
    """Show a frame a second, each a completion, (completion, state) or a fault. Return (second, code)."""
    checker = GoalChecker(GoalLimits(**terms), CONFIG, unsure_timeout=5, now=0)
    for second, frame in enumerate(frames, 1):
        fault = frame if isinstance(frame, ErrorCode) else ErrorCode.NONE
        completion, state = frame if isinstance(frame, tuple) else (0 if fault else frame, State.ADVANCING)
        if ending := checker.update(second, Progress(second, completion, 1, state), fault):
            return second, ending[0]
    return None


FALLING = State.REGRESSING


@pytest.mark.parametrize(
    ("frames", "terms", "ending"),
    [
        ([1.0] * 9, {}, None),
        ([1.0] * 9, {"until_subtask": 4}, None),
        ([0.5, (1.0, State.DONE)], {}, (2, ErrorCode.NONE)),
        ([0.1, 0.2, 0.3], {"timeout": 3}, (3, ErrorCode.TIMEOUT)),
        ([0.1, 0.2, (1.0, State.DONE)], {"timeout": 3}, (3, ErrorCode.NONE)),
        ([0.1, 0.3, 0.31, 0.29, 0.32, 0.3], {"stall_timeout": 3}, (6, ErrorCode.STALLED)),
        ([0.1, 0.8, 0.2, 0.3, 0.4, 0.5, 0.6], {"stall_timeout": 3}, None),
        ([0.1, 0.6, (0.47, FALLING), (0.52, FALLING), 0.57, 0.62], {"stall_timeout": 3}, None),
        (
            [0.1, 0.6, *[(0.47, FALLING), (0.52, FALLING)] * 3],
            {"stall_timeout": 3},
            (7, ErrorCode.STALLED),
        ),
        ([0.8, (0.4, FALLING), (0.4, FALLING)], {"abort_on_regression": True}, (3, ErrorCode.REGRESSED)),
        ([0.8, (0.4, FALLING), 0.8], {"abort_on_regression": True}, None),
        ([0.8, (0.4, FALLING), (0.4, FALLING)], {}, None),
        ([ErrorCode.UNSURE] * 9, {}, (5, ErrorCode.UNSURE)),
        ([ErrorCode.UNSURE, 0.5] * 9, {}, None),
        ([ErrorCode.UNSURE, ErrorCode.UNSURE, ErrorCode.UNSURE, 0.5] * 3, {}, (7, ErrorCode.UNSURE)),
        ([ErrorCode.JUDGE_FAILED] * 9, {}, (5, ErrorCode.JUDGE_FAILED)),
        ([0.5, ErrorCode.CAMERA_LOST], {}, (2, ErrorCode.CAMERA_LOST)),
        ([ErrorCode.NOT_READY] * 9 + [0.1], {"stall_timeout": 2}, None),
        ([ErrorCode.NOT_READY] * 9, {"timeout": 8}, (8, ErrorCode.NOT_READY)),
    ],
)
def test_how_a_goal_ends(frames, terms, ending):
    assert play(frames, **terms) == ending


@pytest.mark.parametrize(("finished", "ended"), [(0, False), (1, True)])
def test_until_subtask_goes_by_the_tracker_s_count_and_never_by_completion(finished, ended):
    checker = GoalChecker(GoalLimits(until_subtask=1), CONFIG, 5, now=0)
    estimates = (Progress(now, 0.475, 1, State.ADVANCING, finished_subtasks=finished) for now in range(9))
    assert any(checker.update(one.time, one, ErrorCode.NONE) for one in estimates) == ended


@pytest.mark.parametrize(("fall", "stalled"), [(0.1, False), (0.5, True)])
def test_the_way_back_up_is_progress_after_a_fall_of_the_user_s_size(fall, stalled):
    checker = GoalChecker(GoalLimits(stall_timeout=5), CONFIG, 5, now=0)
    checker.override(Overrides(fall=fall))
    curve = enumerate([0.1, 0.4, 0.8, 0.8, 0.5, 0.5, 0.65, 0.7, 0.75, 0.78])
    estimates = (Progress(now, completion, 1, State.ADVANCING) for now, completion in curve)
    assert any(checker.update(one.time, one, ErrorCode.NONE) for one in estimates) == stalled


def test_one_estimate_repeated_is_no_evidence_of_a_fall():
    checker = GoalChecker(GoalLimits(abort_on_regression=True), CONFIG, 5, now=0)
    assert not any(checker.update(now, Progress(0, 0.7, 1, FALLING), ErrorCode.NONE) for now in range(9))


def test_a_clock_that_is_set_or_loops_is_not_time_passing():
    checker = GoalChecker(GoalLimits(timeout=3), CONFIG, 5, now=0)
    estimate = Progress(0, 0.1, 1, State.ADVANCING)
    endings = [checker.update(1.7e9 + now, estimate, ErrorCode.NONE) for now in (0, 1, 2, 0, 1)]
    assert [bool(ending) for ending in endings] == [False, False, False, False, True]


@pytest.mark.parametrize(
    "terms",
    [
        {"until_subtask": 3},
        {"until_subtask": -1},
        {"timeout": -1},
        {"stall_timeout": math.nan},
        {"stall_timeout": 4000},
    ],
)
def test_impossible_terms_are_named(terms):
    with pytest.raises(EgotsrError, match=next(iter(terms))):
        GoalLimits(**terms).require_within(2)


def test_a_wait_for_a_reset_takes_only_a_timeout():
    GoalLimits(timeout=5).require_fit(Aim.RESET)
    with pytest.raises(EgotsrError, match="no limit but timeout"):
        GoalLimits(stall_timeout=5).require_fit(Aim.RESET)
