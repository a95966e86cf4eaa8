"""Estimates the seconds that an attempt has left. It reads completion, and has no say in it."""

from egotsr_ros.core import State

PRIOR = 0.35
"""The demonstrations' pace counts as much as the attempt's own does over this much completion."""
LEAST_GAIN = 0.15
"""Without demonstrations, there is no estimate until the attempt has gained this much."""
IDLE = 0.04
"""A stall before this much gain is a wait for the robot to start."""
RESTARTS = (State.STARTING, State.REGRESSING, State.DONE)


class Pace:
    """Follows one attempt."""

    def __init__(self, seconds: float | None) -> None:
        """`seconds` is how long the demonstrations took to get from completion 0 to 1."""
        self._seconds = seconds
        self._start: tuple[float, float] | None = None

    def update(self, time: float, completion: float, state: State) -> float | None:
        """Return the seconds left, if they can be told. The wait for the first gain does not count.

        Neither does the time before a fall or an end, after which the robot starts again.
        """
        then, height = self._start or (time, completion)
        idle = state is State.STALLED and completion < height + IDLE
        if idle or state in RESTARTS or completion < height - LEAST_GAIN:
            then, height = time, completion
        self._start = then, height
        if state is State.DONE:
            return 0.0
        spent, gained = time - then, max(completion - height, 0.0)
        if self._seconds is None:
            return (1 - completion) * spent / gained if gained >= LEAST_GAIN else None
        return (1 - completion) * (spent + PRIOR * self._seconds) / (gained + PRIOR)
