"""Measures the signs of trouble in a completion curve. `States` holds them against a task's thresholds."""

from collections import deque

from egotsr_ros.tracking.config import TrackerConfig
from egotsr_ros.tracking.trends import Mark, Plateau, Slide

HISTORY = 64
PACE_FROM = 0.15
"""The completion that an attempt must gain before its pace is known."""
DOUBTED = 0.7
"""Before the first gain, a reading whose consistency is under this is no height to fall from."""
CLIMBS, CLIMB_SECONDS = 3, 1.0
"""So many gains, this far apart, end a fall. The rebound from a misreading is over sooner."""


class Symptoms:
    """As of the last estimate."""

    def __init__(self, config: TrackerConfig, goal: float = 1.0) -> None:
        """`goal` is the reading that counts as completion 1. A slide is measured in the whole task."""
        self.started = False
        """Whether there has been a gain."""
        self.gained = False
        """Whether the last estimate was one."""
        self.paused = 0.0
        """Seconds on the present `Plateau`."""
        self.waited = 0.0
        """Seconds since the last gain, at the demonstrations' pace. Before any, since the first estimate."""
        self.reached = 0.0
        """The completion at the last gain."""
        self.slowness: float | None = None
        """How many times slower than the demonstrations the attempt runs, once that is known."""
        self.fallen = 0.0
        """How far completion has stayed below its recent height, for the last `fall_hold` seconds."""
        self.slide = Slide()
        self._slid = False
        """Whether the present fall came by a slide."""
        self._plateau: Plateau | None = None
        """From the first gain since the start or the last fall."""
        self._goal, self._anew = goal, True
        self._config, self._mark = config, Mark(config)
        self._history: deque[tuple[float, float]] = deque(maxlen=HISTORY)
        self._drops: deque[tuple[float, float]] = deque()
        self._climbs: list[float] = []
        self._last: float | None = None
        self._since: float | None = None
        self._first = (0.0, 0.0)
        self._slowest = config.slowest
        self._window = config.patience * config.slowest

    @property
    def regressing(self) -> bool:
        """Whether the fall is deep enough. One that came by a slide lasts while it is over a `gain` deep."""
        config = self._config
        return self.fallen > (min(config.fall, config.gain) if self._slid and config.losses else config.fall)

    def configure(self, config: TrackerConfig) -> None:
        """Go on with other thresholds. A fall is looked for as far back as before."""
        self._config = self._mark.config = config

    def doubt(self, time: float) -> None:
        """Note a frame that cannot be trusted. After `fall_hold` of those, an unnamed fall holds anew."""
        config = self._config
        if self._drops and time - self._drops[-1][0] >= config.fall_hold and not self.regressing:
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
        sliding = self.started and self._sliding(time, completion)
        self._slid = sliding or (self._slid and self.regressing)
        self._anew |= self._mark.fallen
        self.gained = self._mark.passed(completion, sliding) and completion > config.started
        if self.gained:
            self._gain(time, completion)
        self._recover(time)
        self.waited = time - self._since
        if self._plateau:
            self.paused = self._plateau.seconds(time, completion, config.gain)
            slowness = min(self.slowness or self._slowest, config.slowest)
            self.waited *= (2 if drop > config.dip else 1) / slowness

    def _sliding(self, time: float, completion: float) -> bool:
        """The losses' depth has to hold as a fall's does, or one bad frame could be the last of them."""
        config, loss = self._config, self._config.gain / self._goal
        self.slide.update(time, completion, loss, self._window)
        return 0 < config.losses <= self.slide.losses and self.fallen > config.losses * loss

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
        if self._mark.fallen or not self.regressing:
            self._climbs = []
        elif self.gained and all(time - then >= CLIMB_SECONDS for then in self._climbs):
            self._climbs.append(time)
        if len(self._climbs) == CLIMBS:
            self._history = deque((one for one in self._history if one[0] >= self._climbs[0]), HISTORY)
            self.fallen, self._climbs = 0.0, []

    def _gain(self, time: float, completion: float) -> None:
        if self._anew:
            self._plateau, self._anew = Plateau(time, completion), False
        starts_over = completion < min(self._first[1] + PACE_FROM, self.reached - self._config.fall)
        if starts_over or not self.started:
            self._first = time, completion
        self.started, self._since, self.reached = True, time, completion
        if (gained := completion - self._first[1]) >= PACE_FROM:
            slowness = (time - self._first[0]) / (gained * self._config.seconds)
            self.slowness = min(max(slowness, 1.0), self._slowest)
