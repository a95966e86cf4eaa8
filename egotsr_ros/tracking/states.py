"""Names what the completion curve is doing, and counts the finished subtasks."""

from collections import deque

from egotsr_ros.core import State
from egotsr_ros.tracking.config import TrackerConfig

HISTORY = 64


class Hold:
    """Whether a condition has been true of every estimate for some seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since: float | None = None

    def update(self, time: float, condition: bool) -> bool:
        """Take in one estimate's answer, and return whether it has now held long enough."""
        if not condition:
            self._since = None
        elif self._since is None:
            self._since = time
        return self._since is not None and time - self._since >= self._seconds


class Mark:
    """The height that completion has to pass to count as progress. An arm that sways passes it only once."""

    def __init__(self, config: TrackerConfig) -> None:
        self._config = config
        self._height: float | None = None
        self._fallen = False

    def passed(self, completion: float) -> bool:
        """Return whether this is a gain. After a fall, the way back up counts from the lowest point."""
        if self._height is None:
            self._height = completion
        elif completion > self._height + self._config.gain:
            self._height, self._fallen = completion, False
            return True
        elif self._fallen or completion < self._height - self._config.fall:
            self._height, self._fallen = min(self._height, completion), True
        return False


class Subtasks:
    """The subtask under way, and how many are finished. Only `DONE` finishes the last."""

    def __init__(self, count: int, config: TrackerConfig) -> None:
        self.index = -1
        self.finished = 0
        self._count, self._config = count, config
        self._holds = [Hold(config.hold) for _ in range(count - 1)]

    def doubt(self, time: float) -> None:
        """Note a frame that cannot be trusted. A subtask that was about to count has to show anew."""
        for hold in self._holds[self.finished :]:
            hold.update(time, False)

    def update(self, time: float, completion: float, counted: int | None) -> None:
        """Go by the count of a source that asked about each subtask, and else by completion."""
        config = self._config
        place = completion * self._count if counted is None else counted
        if not self.index - config.subtask_slack <= place < self.index:
            self.index = min(int(place), self._count - 1)
        self.finished = sum(
            [
                hold.update(
                    time,
                    place >= end - (config.subtask_slack if end <= self.finished else config.subtask_margin),
                )
                for end, hold in enumerate(self._holds, 1)
            ]
        )
        self.index = max(self.index, self.finished if self._count else -1)


class States:
    """Looks back as far as the task's patience."""

    def __init__(self, config: TrackerConfig) -> None:
        self._config = config
        self._history: deque[tuple[float, float]] = deque(maxlen=HISTORY)
        self._last: float | None = None
        self._since: float | None = None
        self._gained: float | None = None
        self._mark = Mark(config)
        self._finished = Hold(config.hold)
        self._ended = False

    def doubt(self, time: float) -> None:
        """Note a frame that cannot be trusted. It breaks any run of evidence for `DONE`."""
        self._finished.update(time, False)

    def update(self, time: float, completion: float, finishing: bool, still: float = 0.0) -> State:
        """Return the state after a frame that may show the end, and is `still` for some seconds."""
        config, window = self._config, self._config.patience
        if self._since is None:
            self._since = time
        recent = [value for then, value in self._history if time - then <= window]
        recent += [completion if self._last is None else self._last, completion]
        self._last = completion
        if not self._history or time - self._history[-1][0] >= window / HISTORY:
            self._history.append((time, completion))
        if self._mark.passed(completion) and completion > config.started:
            self._gained = time
        if self._finished.update(time, finishing):
            self._ended = True
            return State.DONE
        if max(recent) - completion > config.fall:
            return State.REGRESSING
        if self._gained is not None:
            patience = window / 2 if max(recent) - completion > config.dip else window
            stalled = time - self._gained > patience or 0 < config.still_patience < still
            return State.STALLED if stalled and not finishing else State.ADVANCING
        starting = time - self._since < max(window, config.start_patience)
        return State.STARTING if starting and not self._ended else State.STALLED
