"""Three ways to follow a completion curve's trend, in memory that does not grow with the camera's rate."""

import math
from collections import deque

from egotsr_ros.tracking.config import TrackerConfig

STEPS = 20
"""A plateau remembers its rise in so many steps."""
LOSS_SECONDS = 0.9
"""Just under a second, so that every third frame of a camera at 3 Hz can count."""


class Mark:
    """The height that completion has to pass to count as progress. An arm that sways passes it only once."""

    def __init__(self, config: TrackerConfig) -> None:
        self.config = config
        self._height: float | None = None
        self.fallen = False
        """Whether the mark is a fall's lowest point."""

    def passed(self, completion: float, falls: bool = False) -> bool:
        """Return whether this is a gain. After a fall, the way back up counts from the lowest point.

        `falls` names one that may be less deep than the config's `fall`.
        """
        if self._height is None:
            self._height = completion
        elif completion > self._height + self.config.gain:
            self._height, self.fallen = completion, False
            return True
        elif self.fallen or falls or completion < self._height - self.config.fall:
            self._height, self.fallen = min(self._height, completion), True
        return False


class Plateau:
    """The latest stretch over which completion has risen by no more than a gain.

    An arm that stops just short of the mark may creep past it seconds later, and is still on its plateau.
    """

    def __init__(self, time: float, completion: float) -> None:
        self._heights = deque([(time, completion)])

    def seconds(self, time: float, completion: float, gain: float) -> float:
        """Take in one estimate, and return how long the stretch is."""
        if completion > self._heights[-1][1] + gain / STEPS:
            self._heights.append((time, completion))
            while self._heights[0][1] < completion - gain:
                self._heights.popleft()
        return time - self._heights[0][0]


class Slide:
    """Counts the steps of a steady decline. A misreading comes all at once, where undoing work takes time."""

    def __init__(self) -> None:
        self.losses = 0
        self._height = self._counted = -math.inf

    def update(self, time: float, completion: float, gain: float, memory: float) -> None:
        """Count a loss the size of a `gain`, at most once a second. A gain ends the count, as does a rest."""
        if time - self._counted > memory:
            self.losses = 0
        if completion > self._height + (gain if self.losses else 0):
            self._height, self.losses = completion, 0
        elif completion < self._height - gain:
            self._height = completion
            if not self.losses or time - self._counted >= LOSS_SECONDS:
                self.losses, self._counted = self.losses + 1, time
