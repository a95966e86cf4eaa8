"""Names what is wrong with a demonstration, from how it reads beside the others of its task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from egotsr_ros.reports.curves import spearman

MOST_UNREAD, FOREIGN = 0.25, 0.75
"""Shares of an episode's frames."""
REVERSED_BY, UNDONE_BY, RETRIED_BY = 0.4, 0.25, 0.12
FALLING = -0.5
"""Under this rank correlation with time, completion mostly falls."""
SHORT_OF, SURELY_UNFINISHED = 0.8, -4.0
"""An ending is unfinished under this completion, or under these log-odds."""
DEVIATIONS = 4
"""An episode stands out at this many robust standard deviations above its task's median."""
LEAST_MARGINS = {"start": 0.3, "still": 3.5, "lost": 0.25, "lack": 0.1}
"""And by at least this much, as some datasets hardly vary."""
JITTER = 2
"""A spike or dip of this many frames counts as noise."""


class Fault(NamedTuple):
    """`severity` is how many times its bar the evidence is, and `time` where it shows, in seconds."""

    severity: float
    kind: str
    reason: str
    time: float | None = None


@dataclass(frozen=True)
class Signs:
    """What a head that did not learn from an episode read in it."""

    times: Sequence[float]
    completion: Sequence[float]
    """Smoothed, for the frames that could be read, whose `times` these are."""
    unread: float
    """The share of frames that could not."""
    still: float
    still_at: float
    """The longest that its picture stands still between its first motion and its end, and until when."""
    finished: Sequence[float]
    """The log-odds of the end, for the same frames."""
    lack: float
    """By how much its last frame lacks the endings' landmarks. NaN if it does not get that far."""
    rival: str = ""
    """The instruction of another task, if its ending is that one's."""

    @property
    def start(self) -> float:
        """The lowest completion in its first half."""
        return min(self.completion[: len(self.completion) // 2 + 1], default=np.nan)

    @property
    def lost(self) -> float:
        """The area between its curve and the curve's highest point so far, in completion times seconds."""
        return float(self.setbacks[1:] @ np.diff(self.times)) if self.times else np.nan

    @property
    def climb(self) -> slice:
        """The frames from its `start`, before which it may be misread, to its highest point."""
        first = self.completion.index(self.start)
        return slice(first, first + int(np.argmax(self.completion[first:])) + 1)

    @property
    def setbacks(self) -> NDArray[np.float64]:
        """How far each frame of its `climb` is below an earlier one. The other frames have 0."""
        windows = sliding_window_view(np.pad(self.completion, JITTER, "edge"), 2 * JITTER + 1)
        curve, found = np.median(windows, axis=1)[self.climb], np.zeros(len(self.times))
        found[self.climb] = np.maximum.accumulate(curve) - curve
        return found


def find_faults(episodes: Sequence[Signs], good: Sequence[Signs]) -> list[Fault]:
    """Return the likeliest fault of each of one task's episodes. Under a severity of 1 it is none.

    What is usual comes from those whose endings look `good`, since many failures would shift it.
    """
    usual = {
        name: _usual([getattr(one, name) for one in good], least) for name, least in LEAST_MARGINS.items()
    }
    return [_likeliest(one, usual) for one in episodes]


def _usual(values: Sequence[float], least: float) -> tuple[float, float]:
    """Return the median, and by how much a value has to pass it."""
    known = [value for value in values if np.isfinite(value)] or [0.0]
    middle = float(np.median(known))
    return middle, max(least, DEVIATIONS * 1.48 * float(np.median(np.abs(np.subtract(known, middle)))))


def _likeliest(one: Signs, usual: dict[str, tuple[float, float]]) -> Fault:
    """One cause brings others' signs along, so the first fault that passes its bar is named."""

    def excess(name: str) -> float:
        return float(np.nan_to_num((getattr(one, name) - usual[name][0]) / usual[name][1]))

    unlike = f"{one.unread:.0%} of its frames are blank, or unlike any other episode's of its task"
    if one.unread > MOST_UNREAD:
        return Fault(
            one.unread / MOST_UNREAD, "mislabelled" if one.unread > FOREIGN else "unreadable", unlike
        )
    summit = one.climb.stop - 1
    first, top, last = (one.completion[frame] for frame in (0, summit, -1))
    if spearman(one.times, one.completion) < FALLING:  # A reset may begin unlike any episode's end.
        first = max(one.completion)
    peak, dip = one.times[summit], one.times[int(np.argmax(one.setbacks))]
    odds = max(one.finished[summit:])  # A robot may move on after it has finished.
    unfinished = max((1 - top) / (1 - SHORT_OF) * (odds < 0), odds / SURELY_UNFINISHED)
    setback = float(max(one.setbacks))
    retried = min(excess("lost"), setback / RETRIED_BY)  # A long hesitation loses as much as a retry.
    frozen = f"its picture stands still for {one.still:.1f} s"
    faults = [
        Fault((first - last) / REVERSED_BY, "reversed", f"it runs from {first:.0%} back to {last:.0%}"),
        Fault(max(unfinished, 2) * bool(one.rival), "mislabelled", f"it ends as {one.rival!r} does"),
        Fault(excess("still"), "frozen", frozen, one.still_at),
        Fault((top - last) / UNDONE_BY, "failed", f"it reaches {top:.0%}, and falls to {last:.0%}", peak),
        Fault(unfinished, "cut short", f"it ends unfinished, at {last:.0%}", peak)
        if top < SHORT_OF
        else Fault(unfinished, "failed", "it goes through the motions, but does not finish", peak),
        Fault(excess("start"), "cut short", f"it starts at {one.start:.0%}"),
        Fault(excess("lack"), "failed", "its ending lacks something that the others' endings show", peak),
        Fault(retried, "retries", f"it falls back by {setback:.0%}, and tries again", dip),
    ]
    worst = max(faults, key=lambda fault: fault.severity)
    return next((fault for fault in faults if fault.severity > 1), worst)._replace(severity=worst.severity)
