"""Loads the judge and runs it on a thread of its own, always on the newest frame."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from egotsr_ros.core import EgotsrError, Frame, Image, ModelError, Progress, SourceError, Task
from egotsr_ros.data.images import decode_message, is_depth

MAX_STAMP_STEP = 60.0
"""Seconds. A longer step between two stamps is a clock being set, not time passing."""


class Tracker(Protocol):
    """Follows one attempt at a task."""

    def update(self, frame: Frame) -> Progress: ...


class Monitor(Protocol):
    """What the node asks of a loaded judge."""

    def start(self, task: Task) -> Tracker: ...


@dataclass(frozen=True)
class Arrival:
    """A camera's message, not yet decoded."""

    message: Any
    stamp: float
    """The header's, in seconds."""
    received: float
    """On `time.monotonic`."""
    stamp_is_ours: bool
    """Whether the stamp is on the node's clock, so that an age can be read from it."""


@dataclass(frozen=True)
class Result:
    """What became of a frame: an estimate, or the reason why there is none."""

    arrival: Arrival
    estimate: Progress | None
    problem: str = ""
    image: Image | None = None
    """None when the frame could not be decoded."""


class Attempt:
    """One task's tracker, and a clock for it that rises even when the camera's stamps do not."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.started = time.monotonic()
        self.result: Result | None = None
        """Of the last judged frame."""
        self._tracker: Tracker | None = None
        self._last: Arrival | None = None
        self._time = 0.0

    def judge(self, monitor: Monitor, arrival: Arrival) -> Result:
        try:
            if is_depth(arrival.message):
                raise SourceError("it is a depth image; set image_topic to a colour camera")
            image = decode_message(arrival.message)
        except Exception as error:
            return Result(arrival, None, f"cannot use the frame: {error}")
        try:
            if self._tracker is None:
                self._tracker = monitor.start(self.task)
            return Result(arrival, self._tracker.update(Frame(self._advance(arrival), image)), image=image)
        except Exception as error:  # Out of memory, say: the next frame may well succeed.
            return Result(arrival, None, f"the judge failed: {type(error).__name__}: {error}", image)

    def _advance(self, arrival: Arrival) -> float:
        if self._last is not None:
            step = arrival.stamp - self._last.stamp
            self._time += step if 0 < step <= MAX_STAMP_STEP else arrival.received - self._last.received
        self._last = arrival
        return self._time


class Worker:
    """Holds at most one waiting frame, so that a slow judge skips frames and never falls behind."""

    def __init__(self, load: Callable[[], Monitor], on_change: Callable[[], None]) -> None:
        """Start loading. `on_change` is called from the worker's thread, and never after `close`."""
        self.ready = False
        self.failure: EgotsrError | None = None
        """Why the judge could not be loaded."""
        self.judged = 0
        self.skipped = 0
        """Frames that a newer one replaced while the judge was busy."""
        self.seconds = 0.0
        """How long the last frame took to judge."""
        self._on_change = on_change
        self._changed = threading.Condition()
        self._attempts: tuple[Attempt, ...] = ()
        self._waiting: Arrival | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, args=(load,), name="judge", daemon=True)
        self._thread.start()

    def follow(self, attempts: Sequence[Attempt]) -> None:
        """Judge frames for these attempts alone. A new one sees no frame that came before this call."""
        with self._changed:
            self._attempts = tuple(attempts)
            self._waiting = None

    def offer(self, arrival: Arrival) -> None:
        """Replace the waiting frame."""
        with self._changed:
            self.skipped += bool(self._attempts and self._waiting)
            self._waiting = arrival
            self._changed.notify()

    def close(self) -> None:
        """Stop, waiting only a moment for the frame being judged."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(0.5)

    def _run(self, load: Callable[[], Monitor]) -> None:
        try:
            monitor = load()
        except EgotsrError as error:
            self.failure = error
            return
        except Exception as error:
            self.failure = ModelError(f"cannot load the judge: {type(error).__name__}: {error}")
            return
        self.ready = True
        while work := self._take():
            attempts, arrival = work
            started = time.monotonic()
            for attempt in attempts:
                result = attempt.judge(monitor, arrival)
                with self._changed:
                    if self._closed:
                        return
                    attempt.result = result
                    self._on_change()
            self.judged, self.seconds = self.judged + 1, time.monotonic() - started

    def _take(self) -> tuple[tuple[Attempt, ...], Arrival] | None:
        with self._changed:
            while not self._closed:
                if self._attempts and self._waiting:
                    arrival, self._waiting = self._waiting, None
                    return self._attempts, arrival
                self._changed.wait()
        return None
