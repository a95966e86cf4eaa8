"""Loads the judge and runs it on a thread of its own, always on the newest frame."""

import threading
import time
from collections.abc import Callable, Sequence

from egotsr_ros.core import EgotsrError, ModelError
from egotsr_ros.nodes.attempt import Attempt, Monitor
from egotsr_ros.nodes.references import Reference
from egotsr_ros.nodes.views import Moment

UNHEARD_SECONDS = 5.0
"""A check does not wait for its reference, so a slow failure is kept this long for the caller's next try."""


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
        self.preparing: tuple[Reference, float] | None = None
        """The reference being read, and since when. Meanwhile no frame is judged."""
        self.resumed = 0.0
        """When the last such wait ended. No frame from before then is judged."""
        self._unheard: Attempt | None = None
        self._on_change = on_change
        self._changed = threading.Condition()
        self._attempts: tuple[Attempt, ...] = ()
        self._waiting: Moment = ()
        self._closed = False
        self._thread = threading.Thread(target=self._run, args=(load,), name="judge", daemon=True)
        self._thread.start()

    def follow(self, attempts: Sequence[Attempt]) -> None:
        """Judge frames for these attempts alone. A new one sees no frame that came before this call."""
        with self._changed:
            self._attempts = tuple(attempts)
            self._waiting = ()
            self._changed.notify()

    def offer(self, moment: Moment) -> None:
        """Replace the waiting frame."""
        with self._changed:
            self.skipped += bool(self._attempts and self._waiting)
            self._waiting = moment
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
            attempts, moment = work
            if moment:
                self._judge(monitor, attempts, moment)
            else:
                self._prepare(monitor, attempts[0])

    def _take(self) -> tuple[tuple[Attempt, ...], Moment] | None:
        """Wait for an attempt to prepare, which comes without a moment, or else for a moment to judge."""
        with self._changed:
            while not self._closed:
                if unprepared := tuple(attempt for attempt in self._attempts if attempt.unprepared):
                    return unprepared, ()
                attempts = tuple(attempt for attempt in self._attempts if not attempt.failure)
                moment, self._waiting = self._waiting, ()
                if attempts and moment:
                    return attempts, moment
                self._changed.wait()
        return None

    def _prepare(self, monitor: Monitor, attempt: Attempt) -> None:
        assert attempt.reference
        unheard = self._unheard if time.monotonic() - self.resumed < UNHEARD_SECONDS else None
        if unheard and (unheard.task, unheard.reference) == (attempt.task, attempt.reference):
            attempt.failure = unheard.failure
        else:
            self.preparing = attempt.reference, time.monotonic()
            attempt.prepare(monitor)
        with self._changed:
            self.resumed, self.preparing = time.monotonic(), None
            self._unheard = attempt if attempt.failure and attempt not in self._attempts else None
            if not self._closed:
                self._on_change()

    def _judge(self, monitor: Monitor, attempts: Sequence[Attempt], moment: Moment) -> None:
        started, judged = time.monotonic(), False
        for attempt in attempts:
            since = max(attempt.started, self.resumed)
            if views := tuple(view for view in moment if view.received >= since):
                result, judged = attempt.judge(monitor, views), True
                with self._changed:
                    if self._closed:
                        return
                    attempt.result = result
                    self._on_change()
        if judged:
            self.judged, self.seconds = self.judged + 1, time.monotonic() - started
