"""Lowers confidence while the frames lack what the demonstrations show."""

import math

from egotsr_ros.tracking.config import TrackerConfig, read_curve
from egotsr_ros.tracking.evidence import chance

LEAST = 0.45
MEMORY = 3.0
"""Seconds. An unusual pose passes, where a missing object stays missing."""
SCALE = 0.008


class Familiarity:
    """Follows one attempt."""

    def __init__(self, config: TrackerConfig) -> None:
        self.lack = -math.inf
        """The running mean of how much more the frames lack than is usual at their completion."""
        self._config = config

    def update(self, elapsed: float, completion: float, missing: float) -> float:
        """Return the most confidence that a frame can have. `missing` is its evidence's."""
        more = missing - read_curve(self._config.usual_missing, completion)
        kept = math.exp(-elapsed / MEMORY)
        self.lack = more + kept * (self.lack - more) if math.isfinite(self.lack + more) else more
        return 1 - (1 - LEAST) * float(chance((self.lack - self._config.missing_above) / SCALE - 1))
