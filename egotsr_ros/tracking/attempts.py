"""Finds the attempts in a stream of estimates that runs on through resets. It is causal."""

import math
from dataclasses import dataclass, replace
from enum import Enum

from egotsr_ros.core import Progress, State
from egotsr_ros.tracking.alarms import Hold
from egotsr_ros.tracking.config import TrackerConfig

AT_START = 0.15
"""Under this reading, a scene shows the task's start."""
BEGUN_BELOW = 0.6
"""A run that was never under this reading was not seen to do the task."""
RISE = 0.25
"""An attempt climbs this far above the lowest reading before it."""
REST = 1.0
"""The seconds for which a scene must show the start."""
BRIEFEST = 0.1
"""An attempt spends this share of the task's usual length partway. A reading that jumps shows no work."""


class Phase(Enum):
    """Where a scene is in its cycle."""

    RESETTING = "resetting"
    """It shows an earlier attempt's work, or has not been seen for long enough."""
    READY = "ready"
    """It shows the task's start."""
    RUNNING = "running"


@dataclass(frozen=True)
class Attempt:
    """Times are on the estimates' clock."""

    start: float
    """When the reading left its lowest level."""
    end: float
    """When it became `DONE`, or else when it was last near its highest level."""
    done: bool = False
    furthest: float = 0.0
    """The highest completion."""
    subtask_index: int = -1
    """The furthest subtask."""


class Attempts:
    """An attempt climbs from the task's start. It ends at `DONE`, or when the scene is back at the start.

    A retry does not go back that far, and so is part of its attempt.
    """

    def __init__(self, config: TrackerConfig) -> None:
        self._config = config
        self.phase = Phase.RESETTING
        self.current: Attempt | None = None
        """The running attempt, as it would be if it ended now."""
        self._at_start = Hold(REST)
        self._time = self._left = self._worked = 0.0
        self._low = math.inf
        self._first = True

    def update(self, estimate: Progress) -> Attempt | None:
        """Take the next estimate, and return the attempt that it ends."""
        time, reading, gain = estimate.time, estimate.reading, self._config.gain
        elapsed, self._time = max(time - self._time, 0.0), time
        if reading is None or estimate.state is State.UNSURE:
            return None
        if self._at_start.update(time, reading < AT_START) and self.phase is not Phase.READY:
            ended = self.close()
            self.phase, self._low, self._left = Phase.READY, reading, time
            return ended
        if self.current is None and reading <= self._low + gain:
            self._low, self._left, self._worked = min(self._low, reading), time, 0.0
        elif reading < self._config.done_from:
            self._worked += elapsed
        begun = self.phase is Phase.READY or self._low < (BEGUN_BELOW if self._first else 2 * AT_START)
        worked = self._worked >= BRIEFEST * self._config.seconds
        if self.current is None and begun and worked and reading > self._low + RISE:
            self.phase, self.current = Phase.RUNNING, Attempt(self._left, time)
        if self.current:
            self.current = _advanced(self.current, estimate, gain)
        return self.close() if estimate.state is State.DONE else None

    def close(self) -> Attempt | None:
        """End the running attempt, as when the stream stops."""
        ended, self.current, self.phase = self.current, None, Phase.RESETTING
        self._low, self._worked, self._first = math.inf, 0.0, False
        return ended


def _advanced(attempt: Attempt, estimate: Progress, gain: float) -> Attempt:
    done = estimate.state is State.DONE
    return replace(
        attempt,
        end=estimate.time if done or estimate.completion >= attempt.furthest - gain else attempt.end,
        done=done,
        furthest=max(attempt.furthest, estimate.completion),
        subtask_index=max(attempt.subtask_index, estimate.subtask_index),
    )
