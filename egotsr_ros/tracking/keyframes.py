"""Follows a task with no reference recording. It is causal, may fall, and holds constant memory."""

import math
from collections.abc import Sequence

import numpy as np

from egotsr_ros.core import Answers, Encoded, Frame, Image, Judge, ModelError, Progress, Task, Verdict
from egotsr_ros.tracking.ladder import Calibration
from egotsr_ros.tracking.milestones import MAX_FRACTION, NO, YES, Scale, Tally
from egotsr_ros.tracking.ranking import APART, Placing, Ranking
from egotsr_ros.tracking.states import States

UNCALIBRATED = Calibration(seconds=30.0, finished_above=YES)
COARSE = "the scale is coarse: there is no reference recording"
BLANK = 4.0
"""A picture is blank when no colour's standard deviation reaches this, out of 255."""
SOUND = 0.4
UNSOUND = -2.5
"""With `SOUND`, the most that one verdict adds to the trust: the log-odds that the judge is not guessing."""
MAX_TRUST = 4.0
DONE_TRUST = 2.0
MAX_CONFIDENCE = 0.6
MIN_STEP = 0.3
"""The least share of a change in rank that is believed at once. Small changes are mostly noise."""


def is_blank(image: Image) -> bool:
    """Return whether a picture is all of one colour, as under a lens cap."""
    step = max(len(image) // 60, 1)
    return bool(image[::step, ::step].std(axis=(0, 1)).max() < BLANK)


class KeyframeTracker:
    """Ranks each frame among earlier ones, and scales the ranking by which subtasks are finished."""

    _tally: Tally
    _scale: Scale
    _states: States
    _trust: float
    _rank: float

    def __init__(self, judge: Judge, task: Task, goal: Image | None = None) -> None:
        """`goal` is a picture of the finished task, from the same camera."""
        self._judge = judge
        self._task = task
        self._subtasks = [Task(text) for text in task.subtasks]
        self._count = len(task.subtasks) or 1
        self._goal_image = goal
        self._goal: list[Encoded] = []
        self._time = -math.inf
        self._restart()

    def update(self, frame: Frame) -> Progress:
        """Return the estimate for `frame`."""
        if frame.time < self._time:
            self._restart()
        self._time = frame.time
        if is_blank(frame.image):
            return self._unsure(0.0, "the picture is blank: is the lens covered?")
        if self._goal_image is not None and not self._goal:
            self._goal = self._judge.encode([self._goal_image])
        (live,) = self._judge.encode([frame.image])
        whole = self._ask(self._task, [(live, goal) for goal in self._goal], [live])
        if any(value > 1 for value in whole.strangeness):
            return self._unsure(0.0, "this scene is unlike any that the judge knows")

        def compare(frames: Sequence[Encoded]) -> Sequence[Verdict]:
            return self._ask(self._task, [(live, other) for other in frames], []).verdicts

        def finished(index: int) -> float:
            return (self._ask(self._subtasks[index], [], [live]) if self._subtasks else whole).finished[0]

        placing = self._ranking.place(live, compare)
        trust = self._trust + SOUND * placing.sound + UNSOUND * placing.unsound
        tally = self._tally.recount(self._count, finished) if trust > 0 else self._tally

        # Nothing is kept until every question has its answer, so that an error leaves no trace.
        self._ranking.keep(live, placing)
        self._trust, self._tally = float(np.clip(trust, -MAX_TRUST, MAX_TRUST)), tally
        confidence = MAX_CONFIDENCE / (1 + math.exp(-self._trust))
        if trust <= 0:
            return self._unsure(confidence, "the judge's answers do not agree")
        if not tally.settled:
            return self._unsure(0.0, "still counting the finished subtasks")
        return self._estimate(placing, whole, confidence)

    def _estimate(self, placing: Placing, whole: Answers, confidence: float) -> Progress:
        change = placing.rank - self._rank
        self._rank += change * min(1.0, max(MIN_STEP, abs(change) / APART))
        to_goal = -whole.verdicts[0].log_odds if self._goal else None
        self._completion = self._scale.update(self._tally.finished, self._rank, to_goal)
        if whole.finished[0] < NO or (to_goal is not None and to_goal > APART):
            self._completion = min(self._completion, (self._count - 1 + MAX_FRACTION) / self._count)
        believed = self._trust >= DONE_TRUST and placing.unsound < 0.5
        ended = believed and self._completion == 1 and self._tally.doubted is None
        state = self._states.update(self._time, self._completion, whole.finished[0] if ended else -YES)
        index = min(self._tally.finished, len(self._subtasks) - 1)
        subtask = self._task.subtasks[index] if self._subtasks else ""
        return Progress(self._time, self._completion, confidence, state, index, subtask, COARSE)

    def _ask(
        self, task: Task, pairs: Sequence[tuple[Encoded, Encoded]], finished: Sequence[Encoded]
    ) -> Answers:
        answers = self._judge.ask(task, pairs, finished)
        odds = [verdict.log_odds for verdict in answers.verdicts]
        if not np.isfinite([*odds, *answers.finished, *answers.strangeness]).all():
            raise ModelError("the judge answered with something that is not a number")
        return answers

    def _restart(self) -> None:
        """Forget all earlier frames, as when a bag loops and its clock jumps back."""
        self._ranking = Ranking()
        self._tally = Tally()
        self._scale = Scale(self._count)
        self._states = States(UNCALIBRATED)
        self._trust = self._rank = self._completion = 0.0

    def _unsure(self, confidence: float, status: str) -> Progress:
        return Progress(self._time, self._completion, confidence, self._states.doubt(), status=status)
