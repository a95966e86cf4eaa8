"""Follows one goal at a time to its end, for the actions and for `Watch`."""

from collections.abc import Callable
from dataclasses import dataclass

from egotsr_ros.core import EgotsrError, State
from egotsr_ros.workflows.cycles import Aim
from egotsr_ros.workflows.live.codes import ErrorCode
from egotsr_ros.workflows.live.goals import GoalChecker, GoalLimits
from egotsr_ros.workflows.live.ledger import Ledger
from egotsr_ros.workflows.live.task_queue import TaskQueue
from egotsr_ros.workflows.live.watchdog import Assignment, Snapshot, Watchdog

LIMITS = (ErrorCode.TIMEOUT, ErrorCode.STALLED, ErrorCode.REGRESSED)
"""The endings that are the robot's doing."""


@dataclass(frozen=True)
class Caller:
    """Whoever sent a goal."""

    has_cancelled: Callable[[], bool]
    tell: Callable[[ErrorCode, str, Snapshot], None]
    """Is called once, with the goal's ending."""


class Pursuit:
    """Call `advance` after each estimate, and several times a second."""

    def __init__(self, queue: TaskQueue, watchdog: Watchdog, ledger: Ledger) -> None:
        self._queue, self._watchdog, self._ledger = queue, watchdog, ledger
        self._goal: tuple[GoalChecker, Caller] | None = None

    @property
    def busy(self) -> bool:
        """Whether a goal is being followed."""
        return self._goal is not None

    def begin(
        self, assignment: Assignment, aim: Aim, limits: GoalLimits, caller: Caller, planned: bool = False
    ) -> None:
        """Replace any running goal, unless this one is refused. A `planned` task's subtasks are to come."""
        assert assignment.attempt
        task, reference = assignment.attempt.task, assignment.attempt.reference
        if limits.until_subtask and reference and reference.is_picture:
            raise EgotsrError("until_subtask and a goal image both say where to stop: give one of them")
        limits.require_fit(aim)
        if not planned:
            limits.require_within(len(task.subtasks))
        self.end(ErrorCode.REPLACED, f"replaced by the goal {assignment.task_id}")
        self._queue.monitor(assignment)
        self._ledger.advance()
        goal = self._ledger.cycles.begin_goal(aim, limits.until_subtask, self._ledger.now())
        config = self._queue.catalog.config(task.instruction)
        recorded = reference is not None and not reference.is_picture
        untested = not recorded and self._queue.catalog.is_untested(task.instruction)
        unsure_timeout = self._watchdog.settings.unsure_timeout
        self._goal = GoalChecker(limits, config, unsure_timeout, self._watchdog.now(), untested, goal), caller

    def forget_curve(self) -> None:
        """Go on with a new tracker's estimates."""
        if self._goal:
            self._goal[0].forget_curve()

    def advance(self) -> None:
        """End the goal if its time has come."""
        if self._goal is None:
            return
        checker, caller = self._goal
        snapshot = self._watchdog.snapshot(self._queue.current)
        self._ledger.advance()  # After the snapshot, so that its estimate has been counted.
        checker.unsure_timeout = self._watchdog.settings.unsure_timeout
        checker.override(self._watchdog.settings.overrides)
        if caller.has_cancelled():
            self.end(ErrorCode.NONE, "cancelled", snapshot)
            self._queue.monitor(Assignment())
        elif ending := checker.update(self._watchdog.now(), snapshot.estimate, snapshot.fault):
            self.end(*ending, snapshot)

    def end(self, code: ErrorCode, text: str, snapshot: Snapshot | None = None) -> None:
        """End the goal, if there is one."""
        if self._goal is None:
            return
        (_, caller), self._goal = self._goal, None
        snapshot = snapshot or self._watchdog.snapshot(self._queue.current)
        self._ledger.advance()
        cycles, now = self._ledger.cycles, self._ledger.now()
        if caller.has_cancelled():
            cycles.goal_cancelled(now)
        elif code:
            cycles.goal_aborted(now, f"its goal ended with {code.name}: {text}", code in LIMITS)
        else:
            cycles.goal_succeeded(now, snapshot.estimate.state is State.DONE)
        caller.tell(code, text, snapshot)
