"""Finds the attempts in a stream of estimates that runs on through resets. It is causal."""

from dataclasses import dataclass, replace
from enum import Enum

from egotsr_ros.core import Progress, State
from egotsr_ros.tracking.config import TrackerConfig


class Phase(Enum):
    """Where a scene is in its cycle."""

    RESETTING = "resetting"
    """It shows an earlier attempt's work, or has not been seen yet."""
    READY = "ready"
    """It shows the task's start."""
    RUNNING = "running"


@dataclass(frozen=True)
class Attempt:
    """Times are on the estimates' clock."""

    start: float
    end: float
    done: bool = False
    furthest: float = 0.0
    """The highest completion."""
    subtask_index: int = -1
    """The furthest subtask."""


class Attempts:
    """An attempt leaves the task's start, and ends at `DONE` or when the scene is back at the start."""

    def __init__(self, config: TrackerConfig) -> None:
        self._config = config
        self.phase = Phase.RESETTING
        self.current: Attempt | None = None
        """The running attempt, as it would be if it ended now."""

    def update(self, estimate: Progress) -> Attempt | None:
        """Take the next estimate, and return the attempt that it ends."""
        time, reading = estimate.time, estimate.reading
        if reading is None:
            return None
        if reading < 0.15:
            ended, self.phase = self.close(), Phase.READY
            return ended
        if self.phase is Phase.READY and reading > 0.25:
            self.phase, self.current = Phase.RUNNING, Attempt(time, time)
        if self.current and estimate.completion >= self.current.furthest:
            self.current = replace(
                self.current, end=time, furthest=estimate.completion, subtask_index=estimate.subtask_index
            )
        if self.current and estimate.state is State.DONE:
            self.current = replace(self.current, end=time, done=True)
            return self.close()
        return None

    def close(self) -> Attempt | None:
        """End the running attempt, as when the stream stops."""
        ended, self.current, self.phase = self.current, None, Phase.RESETTING
        return ended
