"""One task's tracker, and what it made of the last frames that it was shown."""

import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from egotsr_ros.core import Frame, Image, Progress, Size, Task
from egotsr_ros.tracking import Overrides
from egotsr_ros.workflows.live.clocks import TaskClock
from egotsr_ros.workflows.live.freezes import Successes, frozen_views
from egotsr_ros.workflows.live.references import Reference
from egotsr_ros.workflows.live.settings import JudgeSettings
from egotsr_ros.workflows.live.views import Arrival, Moment, decode

if TYPE_CHECKING:
    from egotsr_ros.judges.load import Loaded

OVERDUE = 3
"""An estimate is overdue when it has taken this many times as long as any of the last `REMEMBERED`."""
REMEMBERED = 20
QUEUED = 1000


class Tracker(Protocol):
    """Follows one attempt at a task."""

    def update(self, frame: Frame) -> Progress: ...

    def override(self, overrides: Overrides) -> None: ...


class Monitor(Protocol):
    """What the node asks of a loaded judge. It passes a keyword only when it has a value for it."""

    @property
    def loaded(self) -> "Loaded": ...

    @property
    def engine(self) -> str: ...

    @property
    def min_image_size(self) -> Size | None: ...

    def use_threads(self, threads: int) -> None: ...

    def start(
        self, task: Task, *, reference: Path | None = None, goal_image: Path | None = None
    ) -> Tracker: ...


@dataclass(frozen=True)
class Result:
    """What became of a moment: an estimate, or the reason why there is none."""

    arrival: Arrival
    """The oldest view that was judged, so that no estimate looks fresher than its evidence."""
    estimate: Progress | None
    problem: str = ""
    image: Image | None = None
    """None when no view could be decoded."""
    unusable: Mapping[str, str] = field(default_factory=dict)
    """By topic, what is wrong with the views that are frozen, or that the estimate had to do without."""


class Attempt:
    """One task's tracker, and a clock for it that rises even when the cameras' stamps do not."""

    def __init__(self, task: Task, reference: Reference | None = None) -> None:
        self.task = task
        self.reference = reference
        self.since = time.monotonic()
        """When it began, or when its reference was ready. No frame from before then is judged."""
        self.result: Result | None = None
        """Of the last judged moment."""
        self.estimates: deque[tuple[Progress, float]] = deque(maxlen=QUEUED)
        """Those that have not been taken yet, each with its frame's `clock`."""
        self.between = False
        """Whether the scene is being reset or waits for the robot, so that no alarm is due."""
        self.failure: Exception | None = None
        """Why the reference could not be prepared. That ends the attempt."""
        self._tracker: Tracker | None = None
        self._clock, self._successes = TaskClock(), Successes()
        self._busy_since: float | None = None
        self._lately: deque[float] = deque(maxlen=REMEMBERED)
        self._slowest = 0.0
        self._overrides = Overrides()

    @property
    def unprepared(self) -> bool:
        """Whether `prepare` must come before `judge`."""
        return self.reference is not None and self._tracker is None and self.failure is None

    def prepare(self, monitor: Monitor) -> None:
        """Have the monitor read the reference, which can take a minute."""
        assert self.reference
        try:
            tracker, failure = monitor.start(self.task, **self.reference.keywords), None
        except Exception as error:
            tracker, failure = None, error
        self.since, self._tracker, self.failure = time.monotonic(), tracker, failure

    def is_overdue(self, least: float) -> bool:
        """Return whether the judge is far slower than usual with this moment, and past `least` seconds."""
        since = self._busy_since
        return since is not None and time.monotonic() - since > max(least, OVERDUE * self._slowest)

    def judge(self, monitor: Monitor, moment: Moment, settings: JudgeSettings) -> Result:
        """Show the tracker every view that can be decoded."""
        started = self._busy_since = time.monotonic()
        result = self._judge(monitor, moment, settings)
        self._lately.append(time.monotonic() - started)
        self._slowest, self._busy_since = max(self._lately), None
        return result

    def _judge(self, monitor: Monitor, moment: Moment, settings: JudgeSettings) -> Result:
        frozen = frozen_views(moment, settings.freeze_timeout)
        if len(frozen) < len(moment):  # An old picture would speak against the others'.
            moment = tuple(view for view in moment if view.camera == 0 or view.topic not in frozen)
        images, unusable = decode(moment, monitor.min_image_size)
        oldest = min(images or moment, key=lambda view: view.taken)
        if not images:
            return Result(oldest, None, "; ".join(unusable.values()))
        image, *others = images.values()
        try:
            if self._tracker is None:
                self._tracker = monitor.start(self.task)
            monitor.use_threads(settings.threads)
            if settings.overrides != self._overrides:
                self._overrides = settings.overrides
                self._tracker.override(self._overrides)
            lead = next(iter(images))
            estimate = self._tracker.update(
                Frame(self._clock.advance(lead), image, tuple(others), lead.camera == 0)
            )
        except Exception as error:  # Out of memory, say: the next frame may well succeed.
            return Result(oldest, None, describe_failure(error), image)
        estimate = self._successes.admit(estimate, lead, settings.freeze_timeout)
        if math.isfinite(estimate.completion):
            self.estimates.append((estimate, lead.clock))
        return Result(oldest, estimate, image=image, unusable=frozen | unusable)


def describe_failure(error: Exception) -> str:
    """Return an unexpected error of the judge's as a status."""
    return f"the judge failed: {type(error).__name__}: {error}"
