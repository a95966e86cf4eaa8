"""Names what the completion curve is doing."""

from collections import deque

from egotsr_ros.core import State
from egotsr_ros.tracking.ladder import Calibration

STARTED = 0.05
GAIN = 0.04
FALL = 0.15
DIP = 0.04
"""Losing this much ground halves the patience."""
DONE_FROM = 0.85
HOLD_SECONDS = 0.5
LEAST_PATIENCE = 3.0
SLACK = 0.2
"""In subtasks: how far completion must fall back before a finished subtask is current again."""
HISTORY = 64


class Hold:
    """Whether a condition has been true of every estimate for a moment."""

    def __init__(self) -> None:
        self._since: float | None = None

    def update(self, time: float, condition: bool, judged: bool = True) -> bool:
        """Take in one estimate's answer, and return whether it has now held for `HOLD_SECONDS`.

        A scout's estimate can break a hold, but neither start nor complete one.
        """
        if not condition:
            self._since = None
        elif judged and self._since is None:
            self._since = time
        return judged and self._since is not None and time - self._since >= HOLD_SECONDS


class Mark:
    """The height that completion has to pass to count as progress. An arm that sways passes it only once."""

    def __init__(self) -> None:
        self._height: float | None = None
        self._fallen = False

    def passed(self, completion: float) -> bool:
        """Return whether this is a gain. After a fall, the way back up counts from the lowest point."""
        if self._height is None:
            self._height = completion
        elif completion > self._height + GAIN:
            self._height, self._fallen = completion, False
            return True
        elif self._fallen or completion < self._height - FALL:
            self._height, self._fallen = min(self._height, completion), True
        return False


def current_subtask(completion: float, count: int, last: int) -> int:
    """Return the index of the subtask under way, after `last`; -1 when there are none."""
    place = completion * count
    return last if last - SLACK <= place < last else min(int(place), count - 1)


class States:
    """Looks back as far as the task's patience."""

    def __init__(self, calibration: Calibration) -> None:
        self._finished_above = calibration.finished_above
        self._window = max(LEAST_PATIENCE, calibration.patience or calibration.seconds / 4)
        self._history: deque[tuple[float, float]] = deque(maxlen=HISTORY)
        self._last: float | None = None
        self._since: float | None = None
        self._gained: float | None = None
        self._mark = Mark()
        self._finished = Hold()
        self._ended = False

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
        if self._mark.passed(completion) and completion > STARTED:
            self._gained = time
        finishing = finished > self._finished_above and completion >= DONE_FROM
        if self._finished.update(time, finishing):
            self._ended = True
            return State.DONE
        if max(recent) - completion > FALL:
            return State.REGRESSING
        if self._gained is not None:
            patience = self._window / 2 if max(recent) - completion > DIP else self._window
            return State.ADVANCING if finishing or time - self._gained <= patience else State.STALLED
        return State.STARTING if time - self._since < self._window and not self._ended else State.STALLED
