"""Spreads a run's estimates over all of its frames, for policy training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Outcome, Progress, State
from egotsr_ros.data.sources.sampling import TOLERANCE
from egotsr_ros.reports.reward import Reward


class Label(NamedTuple):
    """A row of labels.csv, after the episode's name."""

    frame: int
    time: float
    progress: float | None
    reward: float
    subtask_index: int
    subtask: str
    success: int
    state: str
    confidence: float


@dataclass(frozen=True)
class Curve:
    """Estimates with hindsight, the last of which is of the very last frame."""

    estimates: Sequence[Progress]
    read: Sequence[bool]
    """Whether the judge could read each one's frame at all."""

    def progress(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the completion at these times. It is NaN next to a frame that was not read."""
        values = np.where(self.read, [one.completion for one in self.estimates], np.nan)
        return np.asarray(np.interp(times, [one.time for one in self.estimates], values))

    def labels(self, times: NDArray[np.float64], first: int, outcome: Outcome | None) -> Iterator[Label]:
        """Yield a label for each frame, numbered from `first`. All but progress is the nearest estimate's.

        An annotated `outcome` overrules the judge: a failure never succeeds, and a success does at its end.
        """
        places = np.interp(times, [one.time for one in self.estimates], range(len(self.estimates)))
        reward = Reward()
        for frame, (time, value, place) in enumerate(zip(times, self.progress(times), places, strict=True)):
            one, known = self.estimates[round(place)], None if np.isnan(value) else round(float(value), 6)
            ends_well = outcome is Outcome.SUCCESS and frame == len(times) - 1
            done = ends_well or (one.state is State.DONE and outcome is not Outcome.FAILURE)
            gain = round(reward.update(known, done), 6)
            rest = one.subtask_index, one.subtask, int(reward.success), one.state.name
            yield Label(first + frame, round(float(time), 4), known, gain, *rest, round(one.confidence, 4))


def ending_at(end: float, estimates: Sequence[Progress], read: Sequence[bool]) -> Curve:
    """Fold the estimates of a held last frame into one, at that frame's own time."""
    count = sum(one.time < end - TOLERANCE for one in estimates)
    last = replace(estimates[-1], time=end)
    return Curve([*estimates[:count], last], [*read[:count], read[-1]])
