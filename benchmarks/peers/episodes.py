"""What a peer learns from, what it is tested on, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from egotsr_ros.core import Episode
from egotsr_ros.data.shards import EpisodeRecord

from ..failures import trials
from ..failures.trials import RATE, Truth
from ..real import experiments
from ..real.datasets import Dataset

SECOND = round(RATE)
"""In frames."""
ENDING_FROM = 0.85


@dataclass(frozen=True)
class Demonstration:
    record: EpisodeRecord
    frames: np.ndarray
    """The numbers of the frames that have features."""
    features: np.ndarray

    @property
    def completion(self) -> np.ndarray:
        return np.array(self.record.completion)[self.frames]

    def rows(self, frames: np.ndarray) -> np.ndarray:
        """Return the rows of `features` that are nearest to these frames."""
        return np.abs(frames[..., None] - self.frames).argmin(-1)


@dataclass(frozen=True)
class Reading:
    """Each array has a value for each frame of a run, which depends on no later frame."""

    completion: np.ndarray | None
    finished: Sequence[np.ndarray] = ()
    """Scores, any of which may be chosen to say that the task is finished, by passing a threshold."""
    succeeded: Sequence[np.ndarray] = ()
    """The same, but read only when the recording stops."""


Follower = Callable[[np.ndarray], Reading]
"""Takes a run's features."""


def thinned(record: EpisodeRecord, number: int) -> np.ndarray:
    """Return a demonstration's frames to learn from: one a second, and all of its ending."""
    frames = np.arange(len(record.times))
    ending = (np.array(record.completion) >= ENDING_FROM) & (frames <= record.last + SECOND)
    return frames[ending | ((frames + number) % SECOND == 0)]


def runs(
    experiment: experiments.Experiment, data: Dataset, tested: Sequence[Episode]
) -> list[list[tuple[Truth, list[int]]]]:
    """Return the head's undisturbed trials of each episode, with frames' numbers in place of pictures.

    So a repeated frame needs no new features, and peers are spared the noise that the head gets on it.
    """

    def numbers(_: object, order: Sequence[int]) -> list[int]:
        return list(order)

    blind = SimpleNamespace(truth=data.truth, facts=data.facts, images=lambda record: record.times)
    with patch.object(trials, "played", numbers), patch.object(experiments, "played", numbers):
        made = replace(experiment, disturbs=0).trials(blind, tested, ())
        return [[(trial.truth, trial.frames) for trial in own] for own in made]
