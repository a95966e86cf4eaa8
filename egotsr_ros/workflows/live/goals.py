"""Decides when a `MonitorTask` goal has ended."""

import math
from dataclasses import dataclass, replace

from egotsr_ros.core import EgotsrError, Progress, State
from egotsr_ros.core.plural import counted
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.tracking.alarms import LONGEST, History, Hold, symptoms
from egotsr_ros.tracking.config import Overrides
from egotsr_ros.workflows.cycles import Aim, Goal
from egotsr_ros.workflows.live.codes import ErrorCode

MAX_CLOCK_STEP = 60.0
"""Seconds. A longer step, or one backwards, is a clock being set, not time passing."""
UNTESTED = (
    "this judge was never tested on the task: run `egotsr calibrate`, give a reference recording, or set "
    "trust_untested"
)
ALREADY = "already finished: the scene showed it from the goal's first frame, so no work was seen"

Ending = tuple[ErrorCode, str]


@dataclass(frozen=True)
class GoalLimits:
    """What a goal asks for."""

    until_subtask: int = 0
    timeout: float = 0.0
    stall_timeout: float = 0.0
    abort_on_regression: bool = False

    def __post_init__(self) -> None:
        if self.until_subtask < 0:
            raise EgotsrError(f"until_subtask must be 0 or more, not {self.until_subtask}")
        for name in ("timeout", "stall_timeout"):
            if not getattr(self, name) >= 0:
                raise EgotsrError(f"{name} must be 0 or more seconds, not {getattr(self, name)}")
        if LONGEST < self.stall_timeout < math.inf:
            raise EgotsrError(
                f"stall_timeout is at most {LONGEST:g} s, or 0 for none: for longer, use timeout"
            )

    def require_fit(self, aim: Aim) -> None:
        """Refuse the limits that mean nothing to a wait for a reset."""
        if aim is Aim.RESET and self != GoalLimits(timeout=self.timeout):
            raise EgotsrError("a wait for a reset takes no limit but timeout")

    def require_within(self, subtasks: int) -> None:
        """Refuse an `until_subtask` that a task with this many subtasks never reaches."""
        if self.until_subtask > subtasks:
            raise EgotsrError(
                f"until_subtask is {self.until_subtask}, and the task has {counted(subtasks, 'subtask')}"
            )


class GoalChecker:
    """Follows one goal. An estimate may be shown to it many times, and counts once."""

    def __init__(
        self,
        terms: GoalLimits,
        config: TrackerConfig,
        unsure_timeout: float,
        now: float,
        untested: bool = False,
        goal: Goal | None = None,
    ) -> None:
        """The tracker of an `untested` task counts no subtask as finished, so a goal must not wait for it.

        Whoever counts the attempts keeps `goal` up to date.
        """
        self._goal = goal or Goal()
        self._terms, self._untested = terms, untested
        self.unsure_timeout = unsure_timeout
        self._now = now
        self._calibrated = self._config = replace(config, start_patience=terms.stall_timeout)
        self._overrides = Overrides()
        self._elapsed = self._blind = 0.0
        self.forget_curve()

    def override(self, overrides: Overrides) -> None:
        """Use these from the next estimate on, so that the goal has the same `fall` as the tracker."""
        if overrides != self._overrides:
            self._overrides = overrides
            self._config = self._history.config = replace(overrides, patience=None).apply(self._calibrated)

    def forget_curve(self) -> None:
        """Start on a new tracker's estimates. The time limits run on."""
        self._history, self._regressing = History(self._config), Hold(self._config.hold)
        self._shown: Progress | None = None
        self._waited = 0.0

    def update(self, now: float, estimate: Progress, fault: ErrorCode) -> Ending | None:
        """Return how the goal ended, if it has. `fault` is `NONE` when the estimate is valid."""
        step = now - self._now if 0 <= now - self._now <= MAX_CLOCK_STEP else 0.0
        self._now = now
        self._elapsed += step
        passed = estimate.finished_subtasks < self._terms.until_subtask <= estimate.subtask_index
        if fault is ErrorCode.NONE and self._untested and passed:
            status = f"the subtasks may be finished, but {UNTESTED}"
            fault, estimate = ErrorCode.UNSURE, replace(estimate, status=status)
        goal = self._goal
        if self._untested and goal.aim is not Aim.FINISHED:
            return ErrorCode.UNSURE, f"a reset cannot be told: {UNTESTED}"
        if goal.aim is Aim.RESET and goal.grounded and fault is ErrorCode.NONE:
            return ErrorCode.NONE, ""
        if fault is ErrorCode.NONE and goal.begun:
            ending = self._judge(step, estimate)
        elif goal.begun or fault not in (ErrorCode.NONE, ErrorCode.UNSURE):
            ending = self._doubt(step, estimate, fault)
        else:  # Whoever resets the scene may undo it, leave it be or stand in the way.
            ending, self._blind = None, max(0.0, self._blind - step)
        if ending is None and 0 < self._terms.timeout <= self._elapsed:
            if fault in (ErrorCode.NONE, ErrorCode.UNSURE) and not goal.begun:
                missing = "the scene was not reset" if goal.aim is Aim.RESET else "no new attempt began"
                return ErrorCode.TIMEOUT, f"{missing} in {self._terms.timeout:g} s"
            if fault is ErrorCode.NONE:
                return ErrorCode.TIMEOUT, f"at {estimate.completion:.0%} after {self._terms.timeout:g} s"
            code = ErrorCode.NOT_READY if fault is ErrorCode.NOT_READY else ErrorCode.TIMEOUT
            return code, f"no valid estimate after {self._terms.timeout:g} s: {estimate.status}"
        return ending

    def _judge(self, step: float, estimate: Progress) -> Ending | None:
        terms, completion = self._terms, estimate.completion
        # Doubt wears off no faster than it builds, so that a judge that is mostly blind ends the goal too.
        self._blind = max(0.0, self._blind - step)
        self._waited += step
        if estimate != self._shown:
            self._history.add(self._elapsed, completion if estimate.reading is None else estimate.reading)
            self._shown, self._waited = estimate, symptoms(self._history).waited
        goal, done = self._goal, estimate.state is State.DONE
        reached = done or 0 < terms.until_subtask <= estimate.finished_subtasks
        if reached and (goal.aim is Aim.FINISHED or goal.grounded or (goal.working and not done)):
            return ErrorCode.NONE, "" if goal.short else ALREADY
        # A fresh goal's tracker may remember the reset, and this history does not.
        fell = goal.aim is Aim.FINISHED or symptoms(self._history).fallen > self._config.gain
        regressing = self._regressing.update(estimate.time, estimate.state is State.REGRESSING and fell)
        if regressing and terms.abort_on_regression:
            return ErrorCode.REGRESSED, f"completion fell to {completion:.0%}"
        if 0 < terms.stall_timeout <= self._waited and not estimate.confirming:
            return ErrorCode.STALLED, f"no progress from {completion:.0%} in {terms.stall_timeout:g} s"
        return None

    def _doubt(self, step: float, estimate: Progress, fault: ErrorCode) -> Ending | None:
        self._regressing.update(estimate.time, False)
        self._history.pause(self._elapsed)
        if fault is not ErrorCode.NOT_READY:
            self._blind += step
        if fault in (ErrorCode.CAMERA_LOST, ErrorCode.UNKNOWN_TASK) or self._blind >= self.unsure_timeout:
            return fault, estimate.status
        return None
