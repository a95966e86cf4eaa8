"""Follows a taught task only as far as a picture shows."""

import math
from dataclasses import replace

from egotsr_ros.core import Frame, Progress, State
from egotsr_ros.tracking.ladder import Calibration
from egotsr_ros.tracking.states import States
from egotsr_ros.tracking.tracker import Tracker

SHORT_BY = 0.03
"""The most of the whole task that may seem to be missing from a frame that matches the picture."""
PAST_BY = 0.15
"""A scene that has come this much further than the picture does not match it either."""


class GoalTracker:
    """Stretches another tracker's completion so that it is 1 at the goal."""

    def __init__(self, whole: Tracker, calibration: Calibration, goal: float) -> None:
        """`goal` is the picture's completion in the whole task."""
        self._whole = whole
        self._goal = goal
        self._calibration = Calibration(calibration.seconds * goal, goal - SHORT_BY, calibration.patience)
        self._time = math.inf
        self._last = Progress(0.0, 0.0, 0.0, State.STARTING)
        self._states = States(self._calibration)

    def update(self, frame: Frame) -> Progress:
        """Return the estimate for `frame`."""
        found = self._whole.update(frame)
        if frame.time < self._time:
            self._states = States(self._calibration)
        self._time = frame.time
        completion = min(found.completion / self._goal, 1.0)
        if found.state is State.UNSURE:
            return replace(found, completion=completion, state=self._states.doubt())
        if not found.judged:
            return replace(found, completion=completion, state=self._last.state, status=self._last.status)
        past = found.completion > self._goal + PAST_BY
        state = self._states.update(frame.time, completion, 0.0 if past else found.completion)
        where = f"the goal image is at {self._goal:.0%} of the taught task"
        status = (
            f"{where}, and the scene is past it" if past else f"{where}, where DONE rests on completion alone"
        )
        self._last = replace(found, completion=completion, state=state, status=found.status or status)
        return self._last
