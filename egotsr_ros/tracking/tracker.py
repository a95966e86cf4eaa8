"""Follows one task, frame by frame. It is causal, may fall, and holds constant memory."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Protocol

from egotsr_ros.core import Answers, Encoded, Frame, Judge, ModelError, Progress, State, Task
from egotsr_ros.tracking.belief import Belief
from egotsr_ros.tracking.ladder import Ladder, consistency, likelihood
from egotsr_ros.tracking.states import States, current_subtask

NEAR_RUNGS = 5
SURPRISE = 1.0
WIDEN_BELOW = 0.7
UNSURE_BELOW = 0.3
GAP_SECONDS = 2.0


class Tracker(Protocol):
    """Turns one task's frames into estimates."""

    def update(self, frame: Frame) -> Progress:
        """Return the estimate for `frame`. Its time is in seconds, on any clock."""
        ...


class UnsureTracker:
    """Follows a task that the judge was not taught, by saying so."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def update(self, frame: Frame) -> Progress:
        """Return `UNSURE`, with the reason as its status."""
        return Progress(frame.time, 0.0, 0.0, State.UNSURE, status=self._reason)


class LadderTracker:
    """Compares each frame with the rungs near the last estimate, or with all when in doubt."""

    _belief: Belief
    _states: States
    _wide: bool
    _index: int

    def __init__(self, judge: Judge, task: Task, ladder: Ladder, subtasks: tuple[str, ...] = ()) -> None:
        """`task` goes into the prompt. `subtasks` name equal shares of it, in place of its own."""
        self._judge = judge
        self._task = task
        self._ladder = ladder
        self.subtasks = subtasks or task.subtasks
        self._time = math.inf
        self._completion = 0.0
        self._restart()

    def update(self, frame: Frame, near: float | None = None) -> Progress:
        """Return the estimate for `frame`, which a scout may have placed `near` some completion.

        Each camera's view is a witness, unless it is strange. `DONE` needs the first, which was calibrated.
        """
        elapsed = frame.time - self._time
        if elapsed < 0:
            self._restart()
            elapsed = 0.0
        ladder = self._ladder
        wide = self._wide or elapsed > GAP_SECONDS
        near = self._completion if near is None else near
        rungs = ladder.nearest(near, len(ladder.frames) if wide else NEAR_RUNGS)
        views = [self._ask(live, rungs) for live in self._judge.encode([frame.image, *frame.others])]
        familiar = [view for view in views if all(value <= 1 for value in view.strangeness)]
        self._time = frame.time
        if not familiar:
            self._wide = True
            return self._unsure(0.0, "this scene is unlike any that was taught")

        heights = [ladder.completions[rung] for rung in rungs]
        expected = self._belief.update(elapsed, [likelihood(heights, view.verdicts) for view in familiar])
        self._completion, mass = self._belief.estimate()
        certainty = min(1.0, mass * fmean(consistency(view.verdicts) for view in familiar))
        confidence = ladder.calibration.confidence(certainty)
        self._wide = expected < SURPRISE or certainty < WIDEN_BELOW
        if certainty < UNSURE_BELOW:
            return self._unsure(confidence, "the judge's answers do not agree")
        finished = fmean(view.finished[0] for view in familiar) if familiar[0] is views[0] else -math.inf
        state = self._states.update(frame.time, self._completion, finished)
        self._index = current_subtask(self._completion, len(self.subtasks), self._index)
        subtask = self.subtasks[self._index] if self.subtasks else ""
        ignored = "a camera's view is unlike any that was taught" if len(familiar) < len(views) else ""
        status = "; ".join(filter(None, (ladder.caveat, ignored)))
        return Progress(frame.time, self._completion, confidence, state, self._index, subtask, status)

    def _ask(self, live: Encoded, rungs: Sequence[int]) -> Answers:
        answers = self._judge.ask(self._task, [(live, self._ladder.frames[rung]) for rung in rungs], [live])
        if not math.isfinite(sum(verdict.log_odds for verdict in answers.verdicts) + answers.finished[0]):
            raise ModelError("the judge answered with something that is not a number")
        return answers

    def _restart(self) -> None:
        """Forget all earlier frames, as when a bag loops and its clock jumps back."""
        self._belief = Belief(self._ladder.calibration.seconds)
        self._wide = True
        self._index = -1
        self._states = States(self._ladder.calibration)

    def _unsure(self, confidence: float, status: str) -> Progress:
        return Progress(self._time, self._completion, confidence, self._states.doubt(), status=status)
