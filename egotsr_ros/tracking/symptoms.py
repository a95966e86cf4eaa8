"""Measures the signs of trouble in a completion curve. `States` holds them against a task's thresholds."""

from collections import deque

from egotsr_ros.tracking.config import TrackerConfig

HISTORY = 64
PACE_FROM = 0.15
"""The completion that an attempt must gain before its pace is known."""
DOUBTED = 0.7
"""Before the first gain, a reading whose consistency is under this is no height to fall from."""
CLIMBS, CLIMB_SECONDS = 3, 1.0
"""So many gains, this far apart, end a fall. The rebound from a misreading is over sooner."""


class Mark:
    """The height that completion has to pass to count as progress. An arm that sways passes it only once."""

    def __init__(self, config: TrackerConfig) -> None:
        self.config = config
        self._height: float | None = None
        self.fallen = False
        """Whether the mark is a fall's lowest point."""

    def passed(self, completion: float) -> bool:
        """Return whether this is a gain. After a fall, the way back up counts from the lowest point."""
        if self._height is None:
            self._height = completion
        elif completion > self._height + self.config.gain:
            self._height, self.fallen = completion, False
            return True
        elif self.fallen or completion < self._height - self.config.fall:
            self._height, self.fallen = min(self._height, completion), True
        return False


class Symptoms:
    """As of the last estimate."""

    def __init__(self, config: TrackerConfig) -> None:
        self.started = False
        """Whether there has been a gain."""
        self.gained = False
        """Whether the last estimate was one."""
        self.paused = 0.0
        """Seconds since the last gain. Before any, since the first estimate."""
        self.waited = 0.0
        """The same at the demonstrations' pace, once there has been a gain."""
        self.reached = 0.0
        """The completion at the last gain."""
        self.slowness: float | None = None
        """How many times slower than the demonstrations the attempt runs, once that is known."""
        self.fallen = 0.0
        """How far completion has stayed below its recent height, for the last `fall_hold` seconds."""
        self._config, self._mark = config, Mark(config)
        self._history: deque[tuple[float, float]] = deque(maxlen=HISTORY)
        self._drops: deque[tuple[float, float]] = deque()
        self._climbs: list[float] = []
        self._last: float | None = None
        self._since: float | None = None
        self._first = (0.0, 0.0)
        self._slowest = config.slowest
        self._window = config.patience * config.slowest

    def configure(self, config: TrackerConfig) -> None:
        """Go on with other thresholds. A fall is looked for as far back as before."""
        self._config = self._mark.config = config

    def doubt(self, time: float) -> None:
        """Note a frame that cannot be trusted. After `fall_hold` of those, an unnamed fall holds anew."""
        config = self._config
        if self._drops and time - self._drops[-1][0] >= config.fall_hold and self.fallen <= config.fall:
            self._drops = deque([(time, 0.0)])

    def update(self, time: float, completion: float, consistency: float = 1.0) -> None:
        """Take in one estimate."""
        config = self._config
        drop = self._drop(time, completion, self.started or consistency >= DOUBTED)
        self._drops.append((time, drop))
        while len(self._drops) > 1 and time - self._drops[1][0] >= config.fall_hold:
            self._drops.popleft()
        self.fallen = min(value for _, value in self._drops)
        if self._since is None:
            self._since = time
        self.gained = self._mark.passed(completion) and completion > config.started
        if self.gained:
            self._gain(time, completion)
        self._recover(time)
        self.waited = self.paused = time - self._since
        if self.started:
            slowness = min(self.slowness or self._slowest, config.slowest)
            self.waited *= (2 if drop > config.dip else 1) / slowness

    def _drop(self, time: float, completion: float, remember: bool) -> float:
        window = self._window
        recent = [value for then, value in self._history if time - then <= window]
        recent += [completion if self._last is None else self._last, completion]
        self._last = completion if remember else self._last
        if remember and (not self._history or time - self._history[-1][0] >= window / HISTORY):
            self._history.append((time, completion))
        return max(recent) - completion

    def _recover(self, time: float) -> None:
        """Forget the height before a fall once the robot is at work again, as in a retry or a next cycle."""
        if self._mark.fallen or self.fallen <= self._config.fall:
            self._climbs = []
        elif self.gained and all(time - then >= CLIMB_SECONDS for then in self._climbs):
            self._climbs.append(time)
        if len(self._climbs) == CLIMBS:
            self._history = deque((one for one in self._history if one[0] >= self._climbs[0]), HISTORY)
            self.fallen, self._climbs = 0.0, []

    def _gain(self, time: float, completion: float) -> None:
        starts_over = completion < min(self._first[1] + PACE_FROM, self.reached - self._config.fall)
        if starts_over or not self.started:
            self._first = time, completion
        self.started, self._since, self.reached = True, time, completion
        if (gained := completion - self._first[1]) >= PACE_FROM:
            slowness = (time - self._first[0]) / (gained * self._config.seconds)
            self.slowness = min(max(slowness, 1.0), self._slowest)
