"""Two speeds: a quick scout reads the frames between the judge's verdicts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from egotsr_ros.core import Frame, Image, Progress, State
from egotsr_ros.tracking.states import current_subtask
from egotsr_ros.tracking.tracker import LadderTracker

SOONEST, LATEST = 0.3, 0.6
"""The seconds between verdicts."""
TURNS = 5
"""The frames that the scout gets before `LATEST`, or a slow judge would always be due again."""
STARTLED = 0.12
"""A change that the scout may not report on its own."""


@dataclass(frozen=True)
class Glimpse:
    """What the scout makes of a frame."""

    completion: float
    finished: float
    """Log-odds."""
    strangeness: float


class ScoutedTracker:
    """The scout moves completion from where the judge last put it. Only the judge names a state."""

    def __init__(self, judged: LadderTracker, scout: Callable[[Image], Glimpse]) -> None:
        self._judged = judged
        self._scout = scout
        self._verdict = Progress(math.inf, 0.0, 0.0, State.UNSURE)
        self._seen = Glimpse(0.0, 0.0, 0.0)
        self._turns = 0

    def update(self, frame: Frame) -> Progress:
        """Return the estimate for `frame`."""
        glimpse, verdict = self._scout(frame.image), self._verdict
        change = glimpse.completion - self._seen.completion
        completion = min(max(verdict.completion + change, 0.0), 1.0)
        if self._due(frame.time - verdict.time, glimpse) or not abs(change) <= STARTLED:
            self._verdict = replace(verdict, state=State.UNSURE)  # If the judge throws, it is asked again.
            self._verdict, self._seen, self._turns = self._judged.update(frame, completion), glimpse, 0
            return self._verdict
        self._turns += 1
        names = self._judged.subtasks
        index = min(current_subtask(completion, len(names), verdict.subtask_index), verdict.subtask_index)
        subtask = names[index] if names else ""
        return replace(
            verdict,
            time=frame.time,
            completion=completion,
            subtask_index=index,
            subtask=subtask,
            judged=False,
        )

    def _due(self, elapsed: float, glimpse: Glimpse) -> bool:
        state = self._verdict.state
        disputed = (glimpse.finished > 0) != (state is State.DONE)
        return (
            state is State.UNSURE
            or not 0 <= elapsed < LATEST
            or (elapsed >= SOONEST and (self._turns >= TURNS or disputed))
            or (glimpse.strangeness > 1) != (self._seen.strangeness > 1)
            or (state is State.DONE and glimpse.finished <= 0 < self._seen.finished)
        )
