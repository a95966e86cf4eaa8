import math
import pickle
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from support.judges import CONFIG, RUNGS, Coin, Oracle, ladder_tracker

from egotsr_ros.core import Answers, Frame, ModelError, State, Task, Verdict
from egotsr_ros.judges.ladder import LadderEvidence
from egotsr_ros.reports.curves import spearman
from egotsr_ros.tracking import Overrides
from egotsr_ros.tracking.evidence import GRID, likelihood

TASK = Task("tidy up", ("cube", "ball", "cup"))
RISE = np.linspace(0, 1, 31).tolist()
STRANGE = 2.0


def follow(truth, judge=None, rate=3, **options):
    tracker = ladder_tracker(judge or Oracle(), TASK, **options)
    return [tracker.update(Frame(index / rate, value)) for index, value in enumerate(truth)]


def curve(estimates):
    return np.array([estimate.completion for estimate in estimates])


@pytest.mark.parametrize("rate", [1, 3, 30])
@pytest.mark.parametrize("direction", [1, -1])
def test_it_follows_the_scene_in_either_direction_at_any_rate(rate, direction):
    truth = np.linspace(0, 1, 10 * rate + 1)[::direction]
    assert np.abs(curve(follow(truth, Oracle(noise=0.02), rate)) - truth).max() < 0.08


@pytest.mark.parametrize("where", [0.0, 0.33, 0.8])
def test_time_alone_moves_nothing(where):
    estimates = follow([where] * 200)
    assert np.abs(curve(estimates) - where).max() < 0.015
    assert (estimates[0].state, estimates[-1].state) == (State.STARTING, State.STALLED)


def test_a_good_run_starts_advances_and_is_done():
    estimates = follow([0.0] * 3 + RISE + [1.0] * 3)
    states = list(dict.fromkeys(estimate.state for estimate in estimates))
    assert states == [State.STARTING, State.ADVANCING, State.DONE]
    assert list(dict.fromkeys((e.subtask_index, e.subtask) for e in estimates)) == list(
        enumerate(TASK.subtasks)
    )


def test_done_needs_the_finished_question_held_and_lasts_only_while_it_shows():
    assert State.DONE not in [e.state for e in follow(RISE + [1.0] * 20, Oracle(finished_from=9))]
    assert State.DONE not in [e.state for e in follow(RISE[:-2] + [1.0, 0.9] * 10)]
    undone = follow(RISE + [1.0] * 4 + [0.6] * 4)
    assert [undone[-5].state, undone[-1].state] == [State.DONE, State.STARTING]
    assert undone[-4].state is not State.DONE


def test_a_jump_widens_the_rungs_and_is_followed():
    judge = Oracle()
    estimates = follow([0.9] * 5 + [0.1] * 4, judge)
    asked = [count for _, count in judge.calls]
    assert asked[0] == asked[6] == len(RUNGS) and asked[4] == asked[-1] == 5
    assert len(judge.calls) == len(estimates)
    assert estimates[-2].completion == pytest.approx(0.1, abs=0.03)


def test_a_quick_camera_s_frames_meet_fewer_rungs_and_read_the_same(monkeypatch):
    judge, truth = Oracle(), np.linspace(0, 1, 121)
    skimmed = follow(truth, judge, rate=12)
    assert [count for _, count in judge.calls[5:]] == [2, 2, 2, 5] * 29
    monkeypatch.setattr(LadderEvidence, "period", 0)
    whole = follow(truth, rate=12)
    assert curve(skimmed) == pytest.approx(curve(whole), abs=0.01)
    assert [one.confidence for one in skimmed] == pytest.approx([one.confidence for one in whole], abs=0.04)


@pytest.mark.parametrize("before", range(12, 16))
@pytest.mark.parametrize(("start", "end"), [(0.9, 0.1), (0.1, 0.9), (0.6, 0.3)])
def test_a_jump_between_full_reads_is_followed_in_half_a_second(before, start, end):
    estimates = follow([start] * before + [end] * 7, rate=12)
    assert estimates[-1].completion == pytest.approx(end, abs=0.03)


@pytest.mark.parametrize("before", range(12, 16))
def test_one_wrong_frame_is_not_reused(before):
    estimates = follow([0.2] * before + [0.9] + [0.2] * 6, rate=12)
    assert np.abs(curve(estimates) - 0.2).max() < 0.02


def test_one_wrong_frame_does_not_move_the_estimate():
    assert np.abs(curve(follow([0.2] * 6 + [0.9] + [0.2] * 3)) - 0.2).max() < 0.1


def test_a_coin_fails_and_says_so():
    estimates = follow(RISE * 5, Coin())
    assert abs(spearman(RISE * 5, curve(estimates))) < 0.5
    assert np.mean([estimate.state is State.UNSURE for estimate in estimates]) > 0.9
    assert State.DONE not in [estimate.state for estimate in estimates]


class Biased(Oracle):
    """In a tie, it names the first picture."""

    def ask(self, task, pairs=(), finished=()):
        answers = super().ask(task, pairs, finished)
        tied = (Verdict(4, -4) if abs(one.log_odds) < 1 else one for one in answers.verdicts)
        return replace(answers, verdicts=tuple(tied))


def test_a_tie_with_one_rung_neither_asks_for_all_nor_shakes_the_confidence():
    judge = Biased()
    confidences = [one.confidence for one in follow([0.5] * 12, judge)[3:]]
    assert {count for _, count in judge.calls[3:]} == {5} and np.ptp(confidences) < 0.02


def test_a_judge_that_starts_to_name_one_position_is_unsure_by_the_second_frame(monkeypatch):
    judge = Oracle()
    tracker = ladder_tracker(judge, TASK)
    assert [tracker.update(Frame(time, 0.5)).state for time in (0, 0.4)] == [State.STARTING] * 2
    monkeypatch.setattr(judge, "ask", lambda _, pairs, ends: Answers((Verdict(4, -4),) * len(pairs), (-5,)))
    first, second = (tracker.update(Frame(time, 0.5)) for time in (0.8, 1.2))
    assert first.confidence < 0.3 and second.state is State.UNSURE


@pytest.mark.parametrize(("lost", "named"), [(0.1, False), (0.25, True)])
def test_a_slide_is_as_deep_with_a_goal_image_as_in_the_whole_task(lost, named):
    truth = [*np.linspace(0, 0.35, 12), *np.linspace(0.35, 0.35 - lost, 15)]
    estimates = follow(truth, config=replace(PATIENT, fall=0.9, losses=2), goal=0.5)
    assert (State.REGRESSING in [one.state for one in estimates]) == named


def test_a_strange_scene_is_unsure_and_changes_nothing():
    before, covered, after = follow([0.5] * 4 + [STRANGE, 0.5])[-3:]
    assert (covered.state, covered.confidence, covered.completion) == (State.UNSURE, 0, before.completion)
    assert "unlike" in covered.status
    assert after.completion == pytest.approx(0.5, abs=0.02) and after.confidence > 0.8


@pytest.mark.parametrize("time", [-100.0, 100.0])
def test_the_first_frame_after_a_jump_in_time_is_believed(time):
    tracker = ladder_tracker(Oracle(), TASK)
    for index in range(5):
        tracker.update(Frame(index / 3, 1.0))
    estimate = tracker.update(Frame(time, 0.0))
    assert estimate.state is State.STARTING and estimate.completion < 0.02


def test_an_answer_that_is_no_number_is_an_error_and_poisons_nothing():
    tracker = ladder_tracker(Oracle(), TASK)
    with pytest.raises(ModelError, match="not a number"):
        tracker.update(Frame(0, math.nan))
    assert tracker.update(Frame(1, 0.4)).completion == pytest.approx(0.4, abs=0.02)


def test_memory_is_constant():
    judge = Oracle()
    tracker, sizes = ladder_tracker(judge, TASK), []
    for index in range(600):
        tracker.update(Frame(index / 10, 0.5))
        judge.calls.clear()
        sizes.append(len(pickle.dumps(tracker)))
    assert sizes[-1] <= sizes[200] + 16


def test_a_judge_torn_between_start_and_end_puts_nothing_in_the_middle():
    odds = [3.0] + [0.0] * 9 + [-3.0]
    mass = likelihood(RUNGS, odds)
    assert mass[np.abs(GRID - 0.5) < 0.35].sum() < 1e-9
    assert mass[GRID < 0.5].sum() == pytest.approx(0.5, abs=0.01)


def test_a_slow_judge_still_sees_progress_and_the_end():
    states = [estimate.state for estimate in follow([0, 0.3, 0.6, 1, 1], rate=0.1)]
    assert states == [State.STARTING, *[State.ADVANCING] * 3, State.DONE]


def test_the_reset_after_a_success_and_the_wait_after_it_raise_no_alarm():
    *_, last = estimates = follow(RISE + [1.0] * 30 + [0.8] * 40 + RISE[24::-1] + [0.0] * 200)
    assert {one.state for one in estimates[len(RISE) :]} <= {State.DONE, State.STARTING, State.ADVANCING}
    assert last.state is State.STARTING and "next attempt has not begun" in last.status


def test_the_next_attempt_can_stall():
    assert (
        follow(RISE + [1.0] * 6 + RISE[::-1] + [0.0] * 6 + RISE[:15] + RISE[15:16] * 30)[-1].state
        is State.STALLED
    )


def test_an_arm_that_sways_stalls_and_one_that_starts_over_advances():
    assert {e.state for e in follow(RISE[:10] + [0.25, 0.3, 0.36, 0.3] * 8)[22:]} == {State.STALLED}
    states = [estimate.state for estimate in follow(RISE[:20] + [0.1] * 36 + RISE[3:12])]
    assert State.REGRESSING in states and states[55] is State.STALLED and states[-1] is State.ADVANCING


PATIENT = replace(CONFIG, patience=8)


def states_of(truth, rate):
    return [estimate.state for estimate in follow(truth, rate=rate, config=PATIENT)]


@pytest.mark.parametrize("rate", [1, 3, 30])
@pytest.mark.parametrize(
    ("height", "fallen"), [(0.8, State.REGRESSING), (1.0, State.STARTING)], ids=["a retry", "the next cycle"]
)
def test_a_fall_ends_once_the_robot_is_at_work_again_and_the_next_one_is_named(rate, height, fallen):
    second = np.linspace(0, 0.6, 6 * rate + 1).tolist()
    truth = [*[height] * 3 * rate, *[0.0] * 2 * rate, *second, *[0.3] * 3 * rate]
    states = states_of(truth, rate)[5 * rate :]
    assert states[0] is fallen
    assert set(states[4 * rate : len(second)]) == {State.ADVANCING}
    assert states[-1] is State.REGRESSING


@pytest.mark.parametrize("frames", range(8, 16))
def test_a_second_fall_is_named_whenever_it_comes(frames):
    states = states_of([0.9] * 6 + [0.0] * 6 + RISE[:frames] + [0.0] * 12, 3)
    assert set(states[-8:]) == {State.REGRESSING}


@pytest.mark.parametrize(("patience", "state"), [(4.0, State.STALLED), (9.0, State.ADVANCING)])
def test_a_pause_stalls_only_after_the_task_s_patience(patience, state):
    tracker = ladder_tracker(Oracle(), TASK, replace(CONFIG, patience=patience))
    *_, last = (
        tracker.update(Frame(index / 3, value)) for index, value in enumerate(RISE[:15] + [0.47] * 18)
    )
    assert last.state is state


def test_a_subtask_stays_finished_through_a_waver_but_not_through_a_fall():
    assert [follow(RISE[:13] + [low] * 5)[-1].subtask_index for low in (0.3, 0.2)] == [1, 0]


def test_confidence_is_the_share_of_hits_that_was_measured():
    config = replace(CONFIG, confidence_curve=(0.0, 0.7, 0.7))
    estimate = ladder_tracker(Oracle(), TASK, config).update(Frame(0, 0.5))
    assert estimate.confidence == pytest.approx(0.7) and estimate.state is State.STARTING


def test_two_noisy_cameras_do_better_than_one():
    def error(others):
        tracker = ladder_tracker(Oracle(noise=0.04), TASK)
        frames = [Frame(index / 3, value, (value,) * others) for index, value in enumerate(RISE)]
        return np.mean([np.abs(curve(list(map(tracker.update, frames))) - RISE) for _ in range(10)])

    assert error(1) < 0.85 * error(0)


@pytest.mark.parametrize("views", [(STRANGE, 0.6), (0.6, STRANGE)])
def test_a_covered_camera_is_passed_over_and_named(views):
    estimate = ladder_tracker(Oracle(), TASK).update(Frame(0, views[0], views[1:]))
    assert estimate.completion == pytest.approx(0.6, abs=0.02) and "a camera" in estimate.status


def test_done_is_withheld_while_one_camera_denies_it():
    tracker = ladder_tracker(Oracle(), TASK)
    assert State.DONE not in [tracker.update(Frame(index / 3, 1.0, (0.9,))).state for index in range(9)]


@pytest.mark.parametrize(
    "frame",
    [Frame(0, 1.0, calibrated=False), Frame(0, STRANGE, (1.0,)), Frame(0, 0.96, (1.0, 1.0))],
    ids=["it dropped out", "it is covered", "it is outvoted"],
)
def test_only_the_calibrated_camera_gives_done(frame):
    tracker = ladder_tracker(Oracle(), TASK)
    estimates = [tracker.update(replace(frame, time=index / 3)) for index in range(9)]
    assert estimates[-1].completion > 0.95
    assert not any(one.state is State.DONE or one.confirming for one in estimates)
    assert (estimates[-1].state is State.UNSURE) == (frame.image != 0.96)


def test_only_the_calibrated_camera_finishes_a_subtask():
    tracker = ladder_tracker(Oracle(), TASK)
    *_, last = (tracker.update(Frame(index / 3, 0.5, calibrated=False)) for index in range(6))
    assert (last.subtask_index, last.finished_subtasks) == (1, 0)


def test_done_is_being_confirmed_from_the_first_frame_that_shows_it():
    estimates = follow([0.9, 0.9, 1.0, 1.0, 1.0])
    assert [one.confirming for one in estimates] == [False, False, True, True, False]
    assert estimates[-1].state is State.DONE


def test_a_subtask_counts_once_it_has_shown_finished_for_a_moment_and_the_last_needs_done():
    def counts(truth, judge=None):
        return [one.finished_subtasks for one in follow(truth, judge)]

    assert follow([0.32] * 3)[-1].subtask_index == 1
    assert counts([0.32] * 3) == [0, 0, 1] and counts([0.28] * 3) == [0, 0, 0]
    assert counts([0.4, 0.4, STRANGE, 0.4, 0.4, 0.4]) == [0, 0, 0, 0, 0, 1]
    assert counts([0.4] * 3 + [0.3] * 3 + [0.2] * 3)[3::5] == [1, 0]
    assert counts([1.0] * 3)[-1] == 3 and counts([1.0] * 9, Oracle(finished_from=9))[-1] == 2


@pytest.mark.parametrize(("scene", "done"), [(0.4, False), (0.5, True), (0.7, False)])
def test_a_goal_is_reached_only_where_the_scene_matches_it(scene, done):
    last = follow([scene] * 4, goal=0.5)[-1]
    assert (last.state is State.DONE) == done and last.completion == pytest.approx(
        min(2 * scene, 1), abs=0.02
    )


@pytest.mark.parametrize(("frames", "named"), [(1, False), (6, True)])
def test_a_fall_is_named_only_once_it_has_held(frames, named):
    estimates = follow(RISE[:20] + [0.4] * frames + RISE[20:])
    assert (State.REGRESSING in {one.state for one in estimates}) == named


def test_a_fall_that_was_named_outlasts_frames_that_cannot_be_trusted():
    states = states_of(RISE[:20] + [0.2] * 6 + [STRANGE] * 3 + [0.2], 3)
    assert states[-2:] == [State.UNSURE, State.REGRESSING]


@pytest.mark.parametrize("rate", [3, 10, 30])
def test_scattered_frames_that_cannot_be_trusted_hide_no_fall(rate):
    truth = np.linspace(0, 0.7, 7 * rate).tolist() + [0.2, 0.2, STRANGE] * rate
    assert State.REGRESSING in states_of(truth, rate)[: int(8.5 * rate)]


def test_a_stall_lasts_until_the_next_gain_though_the_arm_sways_in_and_out_of_a_dip():
    truth = RISE[:15] + ([0.38] * 3 + [0.47] * 3) * 6 + RISE[18:22]
    states = [state for state, _ in groupby(states_of(truth, 3))]
    assert states == [State.STARTING, State.ADVANCING, State.STALLED, State.ADVANCING]


@pytest.mark.parametrize(
    ("truth", "overrides", "usual", "overridden"),
    [
        (RISE[:15] + RISE[15:16] * 15, Overrides(patience=60), State.STALLED, State.ADVANCING),
        (RISE[:15] + RISE[15:16] * 9, Overrides(patience=0.5), State.ADVANCING, State.STALLED),
        (RISE[:20] + RISE[20:6:-2], Overrides(fall=0.6, patience=60), State.REGRESSING, State.ADVANCING),
        (RISE + [1.0] * 3, Overrides(done_margin=6), State.DONE, State.STARTING),
    ],
)
def test_thresholds_change_in_mid_attempt_and_change_back(truth, overrides, usual, overridden):
    tracker = ladder_tracker(Oracle(), TASK, replace(CONFIG, hold=0))
    *_, last = map(tracker.update, (Frame(index / 3, value) for index, value in enumerate(truth)))
    states = [last.state]
    for step, chosen in enumerate((overrides, Overrides()), 1):
        tracker.override(chosen)
        states.append(tracker.update(Frame(last.time + step / 100, truth[-1])).state)
    assert states == [usual, overridden, usual]


def test_a_short_patience_hides_no_fall_and_one_that_is_taken_back_leaves_no_trace():
    def states(truth, *changes):
        tracker = ladder_tracker(Oracle(), TASK, replace(CONFIG, patience=5))
        for one in changes:
            tracker.override(one)
        return [
            one.state for one in map(tracker.update, (Frame(at / 3, value) for at, value in enumerate(truth)))
        ]

    undone, stuck = RISE[:24] + np.linspace(0.76, 0.3, 30).tolist(), RISE[:4] + RISE[4:5] * 40
    assert states(undone, Overrides(patience=0.5))[-15:] == [State.REGRESSING] * 15
    assert states(stuck, Overrides(patience=60), Overrides()) == states(stuck)


@pytest.mark.parametrize("rate", [1, 3, 30])
def test_a_fall_lasts_while_the_reading_only_wavers(rate):
    truth = np.repeat([0.9] * 3 + [0.1] * 3 + [0.15, 0.2, 0.1, 0.15, 0.2], rate)
    assert set(states_of(truth, rate)[5 * rate :]) == {State.REGRESSING}
