"""Tells time that passes from clocks that are set."""

from egotsr_ros.workflows.live.views import Arrival

MAX_DELAY = 60.0
"""Seconds. A frame stamped longer ago than this on arrival was stamped by another clock."""
MAX_LEAD = 0.1
"""Simulated time arrives in steps, so a frame can be stamped a little ahead of it."""
JUMP = 1.0
"""Seconds by which a stamp has to depart from real time for its clock to count as set."""
MAX_STAMP_STEP = 60.0
MIN_STEP = 1e-6


class Delays:
    """Measures how late one camera's frames arrive, while its stamps are on the node's clock."""

    def __init__(self) -> None:
        self._stamp = self._delay = 0.0
        self._before_jump: float | None = None

    def measure(self, stamp: float, now: float) -> float | None:
        """A backlog never turns stamps back. A clock that did so is not ours until it has caught up."""
        delay = now - stamp
        if self._before_jump is None and stamp < self._stamp - JUMP:
            self._before_jump = max(0.0, self._delay)
        if self._before_jump is not None and delay < self._before_jump + JUMP:
            self._before_jump = None
        self._stamp, self._delay = stamp, delay
        return delay if stamp > 0 and self._before_jump is None and -MAX_LEAD <= delay <= MAX_DELAY else None


class TaskClock:
    """A tracker's time. It follows the stamps, and real time where they stop, jump or turn back."""

    def __init__(self) -> None:
        self._last: Arrival | None = None
        self._time = 0.0
        self._ahead = False

    def advance(self, lead: Arrival) -> float:
        """Stamps that outrun real time once have jumped. Those that keep doing so are a fast simulation's."""
        if last := self._last:
            step, real = lead.stamp - last.stamp, lead.received - last.received
            jumped, self._ahead = step > real + JUMP and not self._ahead, step > real + JUMP / 4
            if lead.topic != last.topic or not 0 < step <= MAX_STAMP_STEP or jumped:
                step = real
            self._time += max(step, MIN_STEP)
        self._last = lead
        return self._time
