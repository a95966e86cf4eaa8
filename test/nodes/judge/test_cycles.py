"""The rules for counting attempts, on real trackers and simulated time."""

import pytest
from support.cards import TIDY
from support.curves import COVERED, HALF, RESET, UNDO, WAIT, WORK, move, stay
from support.judges import CONFIG, Oracle, ladder_tracker

from egotsr_ros.core import Frame, State, Task
from egotsr_ros.workflows.cycles import Aim, Cycles, Subject
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.goals import GoalChecker, GoalLimits

SUCCEEDED = (ErrorCode.NONE, "")
STRICT = {"stall_timeout": 4, "abort_on_regression": True}


class Cell:
    """Does what the judge node does with a task, goals and frames."""

    def __init__(self, tested=True):
        self.records, self.now, self.tested = [], 100.0, tested
        self.cycles, self.checker, self.ending = Cycles(self), None, None
        self.follow()

    @property
    def outcomes(self):
        return [record.outcome for record in self.records]

    def began(self, record):
        assert record not in self.records

    def ended(self, record):
        self.records += [record] if record.counts else []

    def follow(self, task=TIDY):
        self.tracker, self.zero = ladder_tracker(Oracle(), task), self.now
        self.cycles.follow(Subject(f"at {self.now:.0f}", task, CONFIG, self.tested), self.now)

    def send(self, aim=Aim.FINISHED, **limits):
        self.follow()
        limits, self.ending = GoalLimits(**limits), None
        goal = self.cycles.begin_goal(aim, limits.until_subtask, self.now)
        self.checker = GoalChecker(limits, CONFIG, 5, self.now, not self.tested, goal)
        return self

    def play(self, numbers):
        """Return how the last goal ended."""
        for number in numbers:
            self.now += 0.1
            estimate = self.tracker.update(Frame(self.now - self.zero, number))
            fault = ErrorCode.UNSURE if estimate.state is State.UNSURE else ErrorCode.NONE
            self.cycles.update(estimate, self.now)
            self.cycles.tick(self.now, bool(fault))
            if self.checker and (ending := self.checker.update(self.now, estimate, fault)):
                self.checker, self.ending = None, ending
                if code := ending[0]:
                    self.cycles.goal_aborted(self.now, code.name, code <= ErrorCode.REGRESSED)
                else:
                    self.cycles.goal_succeeded(self.now, estimate.state is State.DONE)
        return self.ending


def test_a_standing_task_counts_a_shift():
    cell = Cell()
    cell.play(WAIT + WORK + RESET + HALF + UNDO + stay(0, 20) + WORK + stay(1, 20))
    first, second, third = cell.records
    assert cell.outcomes == ["success", "failure", "success"]
    assert third.counts == {"success": 2, "failure": 1} and len({one.name for one in cell.records}) == 3
    assert 101 < first.start < 104.6 and 108 < first.end < 110 and first.end < second.start < second.end
    assert second.furthest == pytest.approx(0.5, abs=0.08) and third.subtask_index == 1


@pytest.mark.parametrize("aim", [Aim.FINISHED, Aim.FRESH])
def test_six_goals_leave_six_records(aim):
    cell = Cell()
    for _ in range(6):
        assert cell.send(aim).play(WAIT + WORK + RESET) == SUCCEEDED
    assert cell.outcomes == ["success"] * 6 and len({one.subject.task_id for one in cell.records}) == 6


@pytest.mark.parametrize("before", [[], WAIT + WORK])
def test_a_plain_goal_on_a_finished_scene_says_so_and_counts_nothing(before):
    cell = Cell()
    cell.play(before)
    for _ in range(3):
        code, text = cell.send().play(stay(1, 2))
        assert not code and text.startswith("already finished")
    assert cell.outcomes == ["success"] * bool(before)


def test_a_finished_scene_that_comes_back_into_view_is_no_second_part():
    cell = Cell()
    cell.play(WAIT + WORK)
    assert cell.send(Aim.FRESH).play(stay(0.5, 1) + stay(1, 3) + COVERED + stay(1, 3)) is None
    cell.cycles.goal_cancelled(cell.now)
    assert cell.send().play(stay(0.7, 1) + stay(1, 3)) == SUCCEEDED
    assert cell.outcomes == ["success", "unsure"]


@pytest.mark.parametrize("scene", [stay(1, 9) + move(1, 0.7, 1), stay(0.7, 1)])
def test_a_fresh_goal_waits_out_a_slow_reset_without_an_alarm(scene):
    cell = Cell().send(Aim.FRESH, **STRICT)
    assert cell.play(scene + stay(0.7, 9) + COVERED * 9 + move(0.7, 0, 5) + stay(0, 20)) is None
    assert cell.play(WORK) == SUCCEEDED and cell.outcomes == ["success"]


def test_a_fresh_goal_s_subtasks_are_new_ones():
    cell = Cell().send(Aim.FRESH, until_subtask=1)
    assert cell.play(stay(1, 3) + RESET + move(0, 0.4, 3)) is None
    assert cell.play(move(0.4, 0.7, 2)) == SUCCEEDED


def test_a_fresh_goal_s_limits_hold_once_the_work_begins_or_after_a_wait_for_the_reset():
    cell = Cell()
    assert cell.send(Aim.FRESH, **STRICT).play(WAIT + HALF + stay(0.5, 5))[0] is ErrorCode.STALLED
    assert cell.send(Aim.RESET).play(stay(0.5, 9) + COVERED * 9) is None
    assert cell.play(UNDO) == SUCCEEDED
    assert cell.send(Aim.FRESH, **STRICT).play(stay(0, 5))[0] is ErrorCode.STALLED
    assert cell.outcomes == ["failure", "failure"]


@pytest.mark.parametrize(("aim", "text"), [(Aim.RESET, "not reset"), (Aim.FRESH, "no new")])
def test_a_scene_that_nobody_resets_times_out(aim, text):
    cell = Cell()
    code, why = cell.send(aim, timeout=5).play(stay(1, 6))
    assert code is ErrorCode.TIMEOUT and text in why and not cell.records


@pytest.mark.parametrize(
    ("limits", "scene", "outcome"),
    [
        ({"timeout": 3}, stay(0, 4), "failure"),
        ({"abort_on_regression": True}, WAIT + HALF + UNDO, "failure"),
        ({"timeout": 14}, WAIT + HALF + UNDO + stay(0, 4), "failure"),
        ({"stall_timeout": 4}, WAIT + move(0, 0.93, 6) + stay(0.93, 6), "unsure"),
        ({}, WAIT + HALF + COVERED * 6, "unsure"),
    ],
)
def test_a_goal_that_aborts_is_one_record(limits, scene, outcome):
    cell = Cell()
    assert cell.send(**limits).play(scene + WAIT)[0]
    assert cell.outcomes == [outcome]


@pytest.mark.parametrize(("tested", "middle"), [(False, []), (True, COVERED * 9)])
def test_a_judge_that_cannot_be_believed_calls_nothing_a_failure(tested, middle):
    cell = Cell(tested)
    cell.play(WAIT + HALF + middle + UNDO)
    assert cell.outcomes == ["unsure"] and ", but " in cell.records[0].reason


@pytest.mark.parametrize("aim", [Aim.FRESH, Aim.RESET])
def test_an_untested_judge_sees_no_reset(aim):
    code, text = Cell(tested=False).send(aim).play(WAIT)
    assert code is ErrorCode.UNSURE and "never tested" in text


def test_a_goal_for_each_subtask_is_one_attempt():
    cell = Cell()
    assert cell.send(until_subtask=1).play(WAIT + move(0, 0.7, 5)) == SUCCEEDED and not cell.records
    assert cell.send().play(move(0.7, 1, 2) + stay(1, 2)) == SUCCEEDED
    assert cell.outcomes == ["success"] and cell.records[0].start < 105


@pytest.mark.parametrize("level", [0.4, 0.7])
def test_a_retry_from_where_a_goal_stalled_counts(level):
    cell = Cell()
    assert cell.send(stall_timeout=4).play(WAIT + move(0, level, 4) + stay(level, 6))[0] is ErrorCode.STALLED
    assert cell.send().play(stay(level, 1.5) + move(level, 1, 4) + stay(1, 2)) == SUCCEEDED
    assert cell.outcomes == ["failure", "success"]


def test_another_task_ends_the_attempt_and_has_its_own_counts():
    cell = Cell()
    cell.play(WAIT + HALF)
    cell.follow(Task("stack the cups"))
    cell.play(WAIT + WORK)
    assert [one.counts for one in cell.records] == [{"unsure": 1}, {"success": 1}]


def test_alarms_rest_after_a_success_until_the_task_is_sent_anew():
    cell = Cell()
    cell.play(WAIT)
    assert not cell.cycles.between
    cell.play(WORK + RESET)
    assert cell.cycles.between
    cell.cycles.restart()
    assert not cell.cycles.between


def test_a_goal_that_aborts_during_the_reset_ends_its_attempt_before_that():
    cell = Cell().send(stall_timeout=4)
    work = stay(0, 1) + move(0, 0.9, 5) + stay(0.9, 1)
    assert cell.play(work + move(0.9, 0.4, 2) + stay(0.4, 4))[0] is ErrorCode.STALLED
    (record,) = cell.records
    assert record.outcome == "unsure" and record.end == pytest.approx(100 + len(work) / 10, abs=0.6)
