"""Counts a live camera's attempts, each once, under a standing task and under goals. It needs no ROS."""

import time
import uuid
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Protocol

import numpy as np

from egotsr_ros.core import Progress, State, Task
from egotsr_ros.core.task import task_key
from egotsr_ros.tracking import TrackerConfig
from egotsr_ros.tracking.attempts import Attempt, Attempts, Phase

MOST_BLIND = 0.25
"""An attempt that had no valid estimate for a larger share of its time may have been finished unseen."""
NEAR_START = 0.25
"""A scene with more completion is not reset, whatever it was a moment ago."""
REMEMBERED = 8192
"""The estimates whose times can be looked up."""


class Aim(Enum):
    """What a goal waits for. The values name the actions."""

    FINISHED = "monitor_task"
    FRESH = "monitor_attempt"
    RESET = "wait_for_reset"


@dataclass(frozen=True)
class Subject:
    """The task that is followed."""

    task_id: str
    task: Task
    config: TrackerConfig
    tested: bool = True
    """Whether the judge's word decides it."""
    reference: object = None


@dataclass
class Record:
    """An attempt. Its times are on the caller's clock."""

    subject: Subject
    start: float
    end: float
    outcome: str = "unsure"
    reason: str = ""
    furthest: float = 0.0
    subtask_index: int = -1
    counts: Mapping[str, int] = field(default_factory=dict)
    """By outcome, this instruction's attempts so far."""
    name: str = field(default_factory=lambda: f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}")


class Listener(Protocol):
    """Hears of each attempt twice."""

    def began(self, record: Record) -> None: ...

    def ended(self, record: Record) -> None: ...


@dataclass
class Goal:
    """What has been seen since a goal was sent."""

    aim: Aim = Aim.FINISHED
    until_subtask: int = 0
    sent: float = 0.0
    begun: bool = True
    """Whether the scene is the robot's, and no longer that of whoever resets it."""
    short: bool = False
    """Whether there was work left to do."""
    grounded: bool = False
    """Whether the scene is reset, for that aim. Otherwise, whether an attempt went from `short` to `DONE`."""
    working: bool = False
    """Whether an attempt is running that was `short`, so that the subtasks it finishes are new."""
    started: bool = False
    """Whether the task's start was seen."""
    recorded: bool = False


class Cycles:
    """One cutter runs on through all goals with the same task, so that none counts another's work."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._subject: Subject | None = None
        self._cutter = Attempts(TrackerConfig())
        self._goal: Goal | None = None
        self._open: Record | None = None
        self._times: deque[tuple[float, float]] = deque(maxlen=REMEMBERED)
        """Each estimate's time for the cutter, and on the caller's clock."""
        self._offset: float | None = None
        self._last = Progress(0.0, 0.0, 0.0, State.STARTING)
        self._spent = self._was_reset = False
        """Whether the last attempt succeeded, and whether the last goal saw the scene reset."""
        self._resting = False
        """Whether either is so, and nobody has asked for an attempt since."""
        self._now = self._blind = 0.0
        self._seeing = False

    @property
    def between(self) -> bool:
        """Whether the robot is not expected to work, which a goal's new tracker cannot know."""
        if self._goal:
            return not self._goal.begun
        return self._resting and not self._open

    def follow(self, subject: Subject | None, now: float) -> None:
        """Go on with another tracker's estimates, or with none."""
        old, self._offset = self._subject, None
        if not (old and subject and _key(old) == _key(subject)):
            self.stop(now, "another task took over" if subject else "the task was stopped")
            self._cutter = Attempts(subject.config if subject else TrackerConfig())
            self._spent = self._was_reset = self._resting = False
        elif self._open:
            self._open.subject = subject
        self._subject = subject

    def stop(self, now: float, reason: str, failed: bool = False) -> None:
        """End the open attempt. It has `failed` too if it was in trouble by then."""
        if self._open:
            attempt, bar = self._cutter.close(), self._open.subject.config.done_from
            if attempt and self._last.completion < bar <= attempt.furthest:  # Its reset may have begun.
                now = self._clock(attempt.end)
            self._end(now, reason, failed or self._last.state in (State.STALLED, State.REGRESSING))

    def restart(self) -> None:
        """Let the next scene begin an attempt even if it is partly done."""
        self._resting = False
        if self._subject and self._cutter.phase is Phase.RESETTING:
            self._cutter = Attempts(self._subject.config)

    def begin_goal(self, aim: Aim, until_subtask: int, now: float) -> Goal:
        """Return a goal that `update` keeps up to date."""
        if aim is Aim.FINISHED or (aim is Aim.FRESH and not self._spent):
            self.restart()
        begun = aim is Aim.FINISHED or (aim is Aim.FRESH and self._was_reset)
        self._goal, self._was_reset = Goal(aim, until_subtask, now, begun), False
        return self._goal

    def goal_succeeded(self, now: float, done: bool) -> None:
        """Count a task that is `done`, unless the cutter has. Finished subtasks leave the attempt open."""
        goal, self._goal = self._goal, None
        assert goal
        self._was_reset = goal.aim is Aim.RESET
        self._resting |= self._was_reset
        if self._was_reset or goal.grounded or not goal.short or not done:
            return
        self._begin(goal.sent)
        self._cutter.close()
        if goal.started or self._spent:
            self._end(now, "the scene shows it finished, but the work was not seen")
        else:
            self._end(now, "it became DONE, from a scene that was partly done", done=True)

    def goal_aborted(self, now: float, reason: str, failed: bool) -> None:
        """Leave one record, unless the scene was finished all along. `failed` blames the robot."""
        goal, self._goal = self._goal, None
        if goal and goal.aim is not Aim.RESET:
            if not goal.recorded and self._last.state is not State.DONE:
                self._begin(goal.sent)
            self.stop(now, reason, failed and goal.short)

    def goal_cancelled(self, now: float) -> None:
        """Leave a record only if an attempt was open."""
        self._goal = None
        self.stop(now, "its goal was cancelled")

    def tick(self, now: float, blind: bool) -> None:
        """Say often whether there is no valid estimate, which can be for lack of frames too."""
        self._blind += max(0.0, now - self._now) * blind
        self._now, self._seeing = now, self._seeing and not blind

    def update(self, estimate: Progress, at: float) -> None:
        """Take the next estimate, of a frame that arrived `at` that time."""
        if self._offset is None:  # Each tracker's clock begins at 0.
            then, was = self._times[-1] if self._times else (0.0, at)
            self._offset = then + max(at - was, 1e-3) - estimate.time
        self._last = estimate = replace(estimate, time=estimate.time + self._offset)
        self._times.append((estimate.time, at))
        self._seeing = estimate.reading is not None
        before = self._cutter.current
        ended = self._cutter.update(estimate)
        found = ended or self._cutter.current
        if found and not before:
            if self._open:  # A goal opened it, perhaps during the reset.
                self._open.start, self._blind = self._clock(found.start), 0.0
            self._begin(self._clock(found.start))
        if self._goal and self._seeing:
            self._see(self._goal, estimate, ended)
        if (record := self._open) is None:
            return
        if found:
            record.furthest, record.subtask_index = found.furthest, found.subtask_index
        elif self._seeing:  # The cutter has yet to see the attempt that a goal began.
            record.furthest, record.subtask_index = estimate.completion, estimate.subtask_index
        if ended:
            reason = "it became DONE" if ended.done else "the scene went back to the start"
            self._end(self._clock(ended.end), reason, failed=True, done=ended.done)

    def _see(self, goal: Goal, estimate: Progress, ended: Attempt | None) -> None:
        assert self._subject
        phase = self._cutter.phase
        if goal.aim is Aim.RESET:
            goal.grounded = phase is Phase.READY and estimate.completion < NEAR_START
            return
        goal.started |= phase is not Phase.RESETTING
        goal.begun |= phase is Phase.RUNNING
        short = estimate.completion < self._subject.config.done_from
        if goal.until_subtask:
            short = max(estimate.subtask_index, estimate.finished_subtasks) < goal.until_subtask
        goal.short |= short and goal.begun and estimate.state is not State.DONE
        goal.grounded |= goal.short and bool(ended and ended.done)
        goal.working = goal.short and phase is Phase.RUNNING
        if goal.short and not (goal.recorded or self._open):
            self._begin(goal.sent)

    def _clock(self, when: float) -> float:
        times, clocks = np.transpose(self._times)
        return float(np.interp(when, times, clocks))

    def _begin(self, start: float) -> None:
        if self._subject and not self._open:
            self._open, self._blind = Record(self._subject, start, start), 0.0
            self._listener.began(self._open)

    def _end(self, end: float, reason: str, failed: bool = False, done: bool = False) -> None:
        record, self._open = self._open, None
        assert record
        record.end, record.reason = max(end, record.start), reason
        if done:
            record.outcome = "success"
        elif failed and (doubt := self._doubt(record)):
            record.reason = f"{reason}, but {doubt}"
        elif failed:
            record.outcome = "failure"
        counts = self._counts[task_key(record.subject.task.instruction)]
        counts[record.outcome] += 1
        record.counts, self._spent = dict(counts), done or self._last.state is State.DONE
        self._resting = self._spent
        if self._goal and record.end >= self._goal.sent:
            self._goal.recorded = True
        self._listener.ended(record)

    def _doubt(self, record: Record) -> str:
        """Return why an attempt that was never `DONE` cannot be called a failure."""
        if not record.subject.tested:
            return "this judge was never tested on the task"
        if not self._seeing or self._blind > MOST_BLIND * (self._now - record.start):
            return "too much of it could not be judged"
        return "it came close to DONE" if record.furthest >= record.subject.config.done_from else ""


def _key(subject: Subject) -> object:
    return task_key(subject.task.instruction), subject.reference
