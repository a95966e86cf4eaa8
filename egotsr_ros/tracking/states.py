"""Names what the completion curve is doing, and counts the finished subtasks."""

from egotsr_ros.core import State
from egotsr_ros.tracking.config import TrackerConfig
from egotsr_ros.tracking.symptoms import Symptoms

LINGER = (0.5, 1.0, 1.5, 2.0)
"""An episode stops at the task's end, where a camera would show it for these further seconds."""


class Hold:
    """Whether a condition has been true of every estimate for some seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since: float | None = None

    def update(self, time: float, condition: bool, slowness: float = 1.0) -> bool:
        """Take in one estimate's answer, and return whether it has now held `slowness` times as long."""
        if not condition:
            self._since = None
        elif self._since is None:
            self._since = time
        return self._since is not None and time - self._since >= self._seconds * slowness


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

    def __init__(self, config: TrackerConfig, goal: float = 1.0) -> None:
        self._config = config
        self._symptoms = Symptoms(config, goal)
        self._finished = Hold(config.hold)
        self._ended = False
        self._overdue = False
        """It lasts until the next gain, or an arm that sways in and out of a dip would flicker."""

    @property
    def slowness(self) -> float:
        """How many times as long the end has to show, in a run that has been slow."""
        return self._symptoms.slowness or 1.0

    def configure(self, config: TrackerConfig) -> None:
        """Go on with other thresholds."""
        self._overdue = self._overdue and config == self._config
        self._config = config
        self._symptoms.configure(config)

    def doubt(self, time: float) -> None:
        """Note a frame that cannot be trusted. It breaks any run of evidence for `DONE`."""
        self._finished.update(time, False)
        self._symptoms.doubt(time)

    def update(
        self, time: float, completion: float, finishing: bool, still: float = 0.0, consistency: float = 1.0
    ) -> State:
        """Return the state after a frame that may show the end, and is `still` for some seconds."""
        config, symptoms = self._config, self._symptoms
        symptoms.update(time, completion, consistency)
        self._overdue = self._overdue and not symptoms.gained
        if self._finished.update(time, finishing, self.slowness):
            self._ended = True
            return State.DONE
        if symptoms.regressing:
            return State.REGRESSING
        if symptoms.started:
            if symptoms.paused > config.least_patience and not finishing:
                self._overdue |= symptoms.waited > config.patience_at(symptoms.reached)
            stalled = self._overdue or 0 < config.still_patience < still
            return State.STALLED if stalled and not finishing else State.ADVANCING
        starting = symptoms.waited < config.longest_start
        return State.STARTING if starting and not self._ended else State.STALLED
