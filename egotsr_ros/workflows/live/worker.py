"""Loads the judge, and runs it for each attempt on a thread of its own, always on the newest frame.

So an attempt that waits, for its reference or for an endpoint that hangs, holds up no other.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence

from egotsr_ros.core import EgotsrError, ModelError
from egotsr_ros.workflows.live.attempt import Attempt, Monitor
from egotsr_ros.workflows.live.references import Reference
from egotsr_ros.workflows.live.settings import JudgeSettings
from egotsr_ros.workflows.live.views import Moment

UNHEARD_SECONDS = 5.0
"""A check does not wait for its reference, so a slow failure is kept this long for the caller's next try."""
MAX_THREADS = 16
"""A dropped attempt's thread ends once its call to the judge returns. With this many, new attempts wait.

The first attempt is allowed twice as many, so that checks cannot crowd out a goal.
"""


class Worker:
    """Holds only the newest frame, so that a slow judge skips frames and never falls behind."""

    def __init__(
        self, load: Callable[[], Monitor], on_change: Callable[[], None], settings: JudgeSettings
    ) -> None:
        """Start loading. `on_change` is called from the worker's threads, and never after `close`."""
        self._settings = settings
        self.failure: EgotsrError | None = None
        """Why the judge could not be loaded."""
        self.judged = 0
        self.skipped = 0
        """Frames that a newer one replaced while the judge was busy, or waited for `max_rate`."""
        self.seconds = 0.0
        """How long the last frame took to judge. All three are of the first attempt."""
        self.monitor: Monitor | None = None
        """The judge, once it has loaded."""
        self._on_change = on_change
        self._changed = threading.Condition()
        self._attempts: tuple[Attempt, ...] = ()
        self._running: set[Attempt] = set()
        self._preparing: set[Reference | None] = set()
        self._unheard: Attempt | None = None
        self._newest: Moment = ()
        self._offered = 0
        self._closed = False
        threading.Thread(target=self._load, args=(load,), name="judge loader", daemon=True).start()

    def retune(self, settings: JudgeSettings) -> None:
        """Use these from the next frame on."""
        with self._changed:
            self._settings = settings
            self._changed.notify_all()

    def follow(self, attempts: Sequence[Attempt]) -> None:
        """Judge frames for these attempts alone. A new one sees no frame that came before it."""
        with self._changed:
            self._attempts = tuple(attempts)
            self._dispatch()

    def offer(self, moment: Moment) -> None:
        """Replace the newest frame."""
        with self._changed:
            self._newest, self._offered = moment, self._offered + 1
            self._dispatch()

    def close(self, seconds: float = 0.5) -> None:
        """Stop, waiting at most so long for the frames being judged."""
        with self._changed:
            self._closed, self._attempts = True, ()
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running, seconds)

    def _load(self, load: Callable[[], Monitor]) -> None:
        try:
            monitor = load()
        except EgotsrError as error:
            self.failure = error
        except Exception as error:
            self.failure = ModelError(f"cannot load the judge: {type(error).__name__}: {error}")
        else:
            with self._changed:
                self.monitor = monitor
                self._dispatch()
                if not self._closed:
                    self._on_change()

    def _dispatch(self) -> None:
        """Start the threads that have work, and wake the others to see whether they are still wanted."""
        newest = max((view.received for view in self._newest), default=-math.inf)
        for place, attempt in enumerate(self._attempts if self.monitor and not self._closed else ()):
            limit = MAX_THREADS if place else 2 * MAX_THREADS
            has_work = not attempt.failure and (attempt.unprepared or newest >= attempt.since)
            if has_work and attempt not in self._running and len(self._running) < limit:
                self._running.add(attempt)
                threading.Thread(target=self._run, args=(attempt,), name="judge", daemon=True).start()
        self._changed.notify_all()

    def _run(self, attempt: Attempt) -> None:
        assert self.monitor
        try:
            if attempt.unprepared:
                self._prepare(self.monitor, attempt)
            if not attempt.failure:
                self._judge(self.monitor, attempt)
        finally:
            with self._changed:
                self._running.remove(attempt)
                self._dispatch()

    def _prepare(self, monitor: Monitor, attempt: Attempt) -> None:
        """Wait for any other attempt with this reference, since the monitor then remembers it."""
        with self._changed:
            self._changed.wait_for(
                lambda: attempt.reference not in self._preparing or attempt not in self._attempts
            )
            if attempt not in self._attempts:
                return
            self._preparing.add(attempt.reference)
            unheard = self._unheard
        same = unheard and (unheard.task, unheard.reference) == (attempt.task, attempt.reference)
        if unheard and same and time.monotonic() - unheard.since < UNHEARD_SECONDS:
            attempt.failure = unheard.failure
        else:
            attempt.prepare(monitor)
        with self._changed:
            self._preparing.remove(attempt.reference)
            if attempt.failure and attempt not in self._attempts:
                self._unheard = attempt
            elif same:
                self._unheard = None
            self._changed.notify_all()
            if not self._closed:
                self._on_change()

    def _rest(self, started: float) -> float:
        """Return the seconds until `max_rate` allows the estimate after the one that `started` then."""
        rate = self._settings.max_rate
        return min(started + 1 / rate - time.monotonic(), threading.TIMEOUT_MAX) if rate else 0.0

    def _judge(self, monitor: Monitor, attempt: Attempt) -> None:
        seen, started = None, -math.inf
        while True:
            with self._changed:
                while attempt in self._attempts:
                    rest = self._rest(started)
                    if rest <= 0 and self._offered != seen:
                        break
                    self._changed.wait(rest if rest > 0 else None)
                if attempt not in self._attempts:
                    return
                first = attempt is self._attempts[0]
                self.skipped += self._offered - seen - 1 if first and seen is not None else 0
                seen = self._offered
                views = tuple(one for one in self._newest if one.received >= attempt.since)
            if views:
                started = time.monotonic()
                result = attempt.judge(monitor, views, self._settings)
                with self._changed:
                    attempt.result = result
                    if first:
                        self.judged, self.seconds = self.judged + 1, time.monotonic() - started
                    if not self._closed:
                        self._on_change()
