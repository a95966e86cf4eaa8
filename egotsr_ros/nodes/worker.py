"""Loads the judge and runs it on a thread of its own, always on the newest frame."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from egotsr_ros.core import EgotsrError, Frame, ModelError, Progress, SourceError, Task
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


class _Attempt:
    """One task's tracker, and a clock for it that rises even when the camera's stamps do not."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._tracker: Tracker | None = None
        self._last: Arrival | None = None
        self._time = 0.0

    def judge(self, monitor: Monitor, arrival: Arrival) -> Result:
        try:
            if is_depth(arrival.message):
                raise SourceError("it is a depth image; set image_topic to a colour camera")
            frame = Frame(self._advance(arrival), decode_message(arrival.message))
            if self._tracker is None:
                self._tracker = monitor.start(self.task)
            return Result(arrival, self._tracker.update(frame))
        except SourceError as error:
            return Result(arrival, None, f"cannot use the frame: {error}")
        except Exception as error:  # Out of memory, say: the next frame may well succeed.
            return Result(arrival, None, f"the judge failed: {type(error).__name__}: {error}")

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
        self.result: Result | None = None
        """Of the present task's last judged frame."""
        self._on_change = on_change
        self._changed = threading.Condition()
        self._attempt: _Attempt | None = None
        self._waiting: Arrival | None = None
        self._closed = False
        self._thread = threading.Thread(target=self._run, args=(load,), name="judge", daemon=True)
        self._thread.start()

    def follow(self, task: Task | None) -> None:
        """Start afresh on a task, or stop. A frame being judged for the last task is discarded."""
        with self._changed:
            self._attempt = _Attempt(task) if task else None
            self._waiting = self.result = None

    def offer(self, arrival: Arrival) -> None:
        """Replace the waiting frame."""
        with self._changed:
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
            attempt, arrival = work
            result = attempt.judge(monitor, arrival)
            with self._changed:
                if attempt is self._attempt and not self._closed:
                    self.result = result
                    self._on_change()

    def _take(self) -> tuple[_Attempt, Arrival] | None:
        with self._changed:
            while not self._closed:
                if self._attempt and self._waiting:
                    arrival, self._waiting = self._waiting, None
                    return self._attempt, arrival
                self._changed.wait()
        return None
