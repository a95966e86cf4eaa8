"""Keeps a camera whose driver repeats one picture from giving a success.

A sensor's noise changes every real picture, so one that is the same to the bit may be an old one.
"""

from typing import Any

from egotsr_ros.core import Progress, State
from egotsr_ros.workflows.live.views import Arrival, Moment


class Repeats:
    """Compares one camera's messages, undecoded."""

    def __init__(self) -> None:
        self._stamp = self._changed = 0.0
        self._data: Any = None
        self.has_changed = False
        """Whether it has sent two different pictures. Until then it may have been frozen all along."""

    def add(self, message: Any, stamp: float, now: float) -> float | None:
        """Return when the picture last changed, or None if this is the last frame over again.

        Some drivers never set their stamps, so a zero tells nothing, and a new picture is always a new frame.
        A video stream's frame has no data: its encoder drops the noise, so it always counts as changed.
        """
        data = getattr(message, "data", None)
        same = data == self._data
        if same and stamp and stamp == self._stamp:
            return None
        if data is None or not same:
            self._changed = now
            self.has_changed = data is None or self._data is not None
        self._stamp, self._data = stamp, data
        return self._changed


def frozen_views(moment: Moment, timeout: float) -> dict[str, str]:
    """Return by topic the cameras whose picture has not changed for `timeout` seconds, which 0 turns off."""
    return {
        view.topic: f"the picture on {view.topic} has not changed at all for {timeout:g} s"
        for view in moment
        if view.changed is not None and 0 < timeout <= view.received - view.changed
    }


class Successes:
    """One attempt's. On a frozen picture it keeps what it saw come about, and gains nothing more."""

    def __init__(self) -> None:
        self._first: Arrival | None = None
        self._seen = Progress(0.0, 0.0, 0.0, State.STARTING)
        """The last estimate on a fresh picture, from when the attempt has seen the picture change."""

    def admit(self, estimate: Progress, lead: Arrival, timeout: float) -> Progress:
        """Return the estimate of the view `lead`, or `UNSURE` in place of a success that has no grounds.

        On a camera that has yet to change, a success stays `confirming` until `timeout` shows it frozen.
        """
        self._first = self._first or lead
        frozen = bool(frozen_views((lead,), timeout))
        if not frozen and (lead.has_changed or lead.changed is None or not timeout):
            if lead.changed is None or lead.changed != self._first.changed:
                self._seen = estimate
            return estimate
        seen = self._seen
        ended = seen.state is State.DONE or seen.confirming  # A slow judge may confirm it after the timeout.
        if estimate.state is State.DONE:
            grounded = ended
        else:
            grounded = estimate.finished_subtasks <= seen.finished_subtasks
        if grounded:
            return estimate
        why = (
            "a frozen camera gives no new success" if frozen else "a success needs the picture to change once"
        )
        status = f"{why}; for a simulator, set use_sim_time or freeze_timeout:=0, or in watch allow repeats"
        return Progress(
            estimate.time, estimate.completion, 0.0, State.UNSURE, status=status, confirming=not frozen
        )
