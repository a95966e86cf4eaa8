"""Names the subtask under way, and counts the finished ones. Only `DONE` finishes the last."""

from collections.abc import Sequence

import numpy as np

from egotsr_ros.tracking.alarms import Hold
from egotsr_ros.tracking.config import TrackerConfig


class Subtasks:
    """A subtask's end counts from a little before it, and is lost again at twice that far back."""

    def __init__(self, count: int, config: TrackerConfig, ends: Sequence[float] = ()) -> None:
        """They are equal shares, unless `ends` has the completion at which each but the last ends."""
        self._knots = [0, *ends, 1] if len(ends) == count - 1 else np.linspace(0, 1, count + 1)
        self.index = -1
        self.finished = 0
        self._count, self._margin = count, config.near
        self._holds = [Hold(config.hold) for _ in range(count - 1)]

    def place(self, completion: float) -> float:
        """Return how many subtasks this completion amounts to."""
        return float(np.interp(completion, self._knots, range(self._count + 1)))

    def doubt(self, time: float) -> None:
        """Note a frame that cannot be trusted. A subtask that was about to count has to show anew."""
        for hold in self._holds[self.finished :]:
            hold.update(time, False)

    def update(self, time: float, completion: float, counted: int | None) -> None:
        """Go by the count of a source that asked about each subtask, and else by completion."""
        place = self.place(completion) if counted is None else counted
        if not self.index - 2 * self._margin <= place < self.index:
            self.index = min(int(place), self._count - 1)
        self.finished = sum(
            hold.update(time, place >= end - self._margin * (2 if end <= self.finished else 1))
            for end, hold in enumerate(self._holds, 1)
        )
        self.index = max(self.index, self.finished if self._count else -1)
