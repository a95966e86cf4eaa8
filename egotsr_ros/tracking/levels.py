"""Evidence from a head: its log-odds that a frame is past each of 20 levels of completion."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Answers, Encoded, Image, Judge
from egotsr_ros.tracking.evidence import SPREAD, STRANGE, Evidence, Source, around, chance, require_numbers
from egotsr_ros.tracking.scenes import Scenes

LEVELS = (np.arange(20) + 0.5) / 20


def completion(odds: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return the share of levels that are passed along with all below them. The last entry is no level."""
    return np.asarray(np.minimum.accumulate(chance(odds[..., :-1]), axis=-1).mean(-1))


class HeadEvidence(Source):
    """Reads the row `task` of an encoded frame's `values`: each level's log-odds, then the end's."""

    def __init__(self, judge: Judge, task: int, scenes: Scenes) -> None:
        self._judge, self._task, self._scenes = judge, task, scenes

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        return self._judge.encode(images)

    def read(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        return [self._read(frame) for frame in frames]

    def _read(self, frame: Encoded) -> Evidence:
        if frame.blank or not self._scenes.knows(frame.descriptor):
            return Evidence(problem=STRANGE)
        odds = frame.values[self._task]
        require_numbers(Answers(finished=tuple(odds)))
        return Evidence(around(float(completion(odds)), SPREAD), float(odds[-1]))
