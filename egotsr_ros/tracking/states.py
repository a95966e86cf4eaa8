"""Names what the completion curve is doing."""

from collections import deque

from egotsr_ros.core import State
from egotsr_ros.tracking.ladder import Calibration

STARTED = 0.05
GAIN = 0.04
FALL = 0.15
DONE_FROM = 0.85
HOLD_SECONDS = 0.5
HISTORY = 64


class Hold:
    """Whether a condition has been true of every estimate for a moment."""

    def __init__(self) -> None:
        self._since: float | None = None

    def update(self, time: float, condition: bool) -> bool:
        """Take in one estimate's answer, and return whether it has now held for `HOLD_SECONDS`."""
        if not condition:
            self._since = None
        elif self._since is None:
            self._since = time
        return self._since is not None and time - self._since >= HOLD_SECONDS


class States:
    """Looks back over a quarter of the task's usual length, and at least three seconds."""

    def __init__(self, calibration: Calibration) -> None:
        self._finished_above = calibration.finished_above
        self._window = max(3.0, calibration.seconds / 4)
        self._history: deque[tuple[float, float]] = deque(maxlen=HISTORY)
        self._last: float | None = None
        self._since: float | None = None
        self._finished = Hold()
        self._started = False

    def doubt(self) -> State:
        """Note a frame that cannot be trusted. It breaks any run of evidence for `DONE`."""
        self._finished = Hold()
        return State.UNSURE

    def update(self, time: float, completion: float, finished: float) -> State:
        """Return the state after a frame with this completion and finished log-odds."""
        if self._since is None:
            self._since = time
        recent = [value for then, value in self._history if time - then <= self._window]
        recent += [completion if self._last is None else self._last, completion]
        self._last = completion
        if not self._history or time - self._history[-1][0] >= self._window / HISTORY:
            self._history.append((time, completion))
        if self._finished.update(time, finished > self._finished_above and completion >= DONE_FROM):
            self._started = True
            return State.DONE
        if max(recent) - completion > FALL:
            return State.REGRESSING
        rising = completion - min(recent) > GAIN
        self._started |= rising and completion > STARTED
        if rising and self._started:
            return State.ADVANCING
        if not self._started and time - self._since < self._window:
            return State.STARTING
        return State.STALLED
