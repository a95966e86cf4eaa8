"""Evidence from a ladder: reference frames of known completion, which a live frame is compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egotsr_ros.core import Encoded, Image, Judge, Task, Verdict
from egotsr_ros.tracking.evidence import STRANGE, Evidence, Source, chance, likelihood, require_numbers
from egotsr_ros.tracking.scenes import Scenes

NEAR_RUNGS = 5


@dataclass(frozen=True)
class Ladder:
    """One camera's rungs, in rising order of completion."""

    completions: tuple[float, ...]
    frames: tuple[Encoded, ...]

    def nearest(self, completion: float | None) -> list[int]:
        """Return the indices of the few rungs nearest to `completion`, or of all without one."""
        if completion is None:
            return list(range(len(self.frames)))
        order = np.argsort(np.abs(np.array(self.completions) - completion), kind="stable")
        return sorted(order[:NEAR_RUNGS].tolist())


class LadderEvidence(Source):
    """With `scenes`, one for each ladder, a frame's `descriptor` chooses its camera or makes it strange."""

    def __init__(
        self, judge: Judge, task: Task, ladders: Sequence[Ladder], scenes: Sequence[Scenes] = ()
    ) -> None:
        self._judge, self._task, self._ladders, self._scenes = judge, task, ladders, scenes

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        return self._judge.encode(images)

    def read(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        return [self._read(live, near) for live in frames]

    def _read(self, live: Encoded, near: float | None) -> Evidence:
        camera = 0
        if self._scenes:
            camera = int(np.argmin([scenes.distance(live.descriptor) for scenes in self._scenes]))
            if not self._scenes[camera].knows(live.descriptor):
                return Evidence(problem=STRANGE)
        ladder = self._ladders[camera]
        rungs = ladder.nearest(near)
        answers = require_numbers(
            self._judge.ask(self._task, [(live, ladder.frames[rung]) for rung in rungs], [live])
        )
        if any(value > 1 for value in answers.strangeness):
            return Evidence(problem=STRANGE)
        odds = [verdict.log_odds for verdict in answers.verdicts]
        heights = [ladder.completions[rung] for rung in rungs]
        return Evidence(likelihood(heights, odds), answers.finished[0], consistency(answers.verdicts))


def consistency(verdicts: Sequence[Verdict]) -> float:
    """Return 1 when both orders agree and no higher rung is easier to beat, and 0 for guesses."""
    forward = chance([verdict.forward for verdict in verdicts])
    inverse = chance([verdict.inverse for verdict in verdicts])
    rises = np.clip(np.diff((forward + inverse) / 2), 0, None).sum()
    return float(np.clip(1 - 2 * np.abs(forward - inverse).mean() - rises, 0, 1))
