"""What one camera's frame says about completion, in the form that every source gives the tracker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from egotsr_ros.core import Encoded, Image
from egotsr_ros.core.progress import Flaw

GRID = np.linspace(-0.2, 1.2, 141)
"""Candidate completions. They run past both ends, or estimates near 0 and 1 would lean inward."""
SPREAD = 0.04
"""The difference in completion that is worth log-odds of 1, where no verdict says otherwise."""
LINGER = (0.5, 1.0, 1.5, 2.0)
"""An episode stops at the task's end, where a camera would show it for these further seconds."""


@dataclass(frozen=True)
class Evidence:
    """A frame that cannot be used has a `problem` and no likelihood."""

    likelihood: NDArray[np.float64] | None = None
    """The share of belief on each cell of `GRID`."""
    finished: float = -math.inf
    """The log-odds that the task is finished."""
    consistency: float = 1.0
    """From 1 when the judge's answers agree with each other to 0 for guesses."""
    problem: str = ""
    finished_subtasks: int | None = None
    """From a source that asks about each subtask."""
    confirming: bool = False
    """Whether the task may be finished, and the source needs more frames to say so."""
    missing: float = -math.inf
    """By how much the frame lacks what demonstrations show at the completion that was read."""
    missing_at_end: float = -math.inf
    """By how much it lacks what their endings show."""
    damaged: bool = False
    """Whether the attempt has changed something that stays put in every demonstration."""
    flaw: Flaw | None = None


class Source(Protocol):
    """Turns frames into evidence, for one attempt at one task."""

    period: float = 0.0
    """For these seconds after a `read`, the tracker calls `skim`."""
    widen_below: float = 0.7
    """Under this certainty, the last reading is not offered as a guide to the next."""
    knows_pace: bool = True
    """Whether demonstrations gave the task its usual length."""

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        """Do the work that depends on each picture alone, for the cameras' views of one moment."""
        ...

    def encode_batch(self, moments: Sequence[Sequence[Image]]) -> list[list[Encoded]]:
        """Do what `encode` does, for several moments."""
        found = iter(self.encode([image for views in moments for image in views]))
        return [list(islice(found, len(views))) for views in moments]

    def read(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        """Return each camera's evidence. `near` is the last completion, unless that is in doubt."""
        ...

    def skim(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        """Do what `read` does, so soon after it that what is costly and changes slowly may be reused."""
        return self.read(frames, near)

    def restart(self) -> None:
        """Forget all earlier frames, if it keeps any."""
        return


class NoEvidence(Source):
    """The source for a task that the judge cannot follow."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        return list(images)

    def read(self, frames: Sequence[Encoded], near: float | None) -> list[Evidence]:
        return [Evidence(problem=self._reason)]


def likelihood(levels: ArrayLike, log_odds: ArrayLike) -> NDArray[np.float64]:
    """Return the distribution over `GRID` for the log-odds that a frame is past each rising level.

    Together they trace a survival curve, whose slope is the density. A judge torn between start and end
    gives two peaks.
    """
    places, odds = np.asarray(levels, float), np.sort(np.asarray(log_odds, float))[::-1]
    half = (GRID[1] - GRID[0]) / 2
    edges = np.append(GRID - half, GRID[-1] + half)
    beyond = edges - np.clip(edges, places[0], places[-1])
    survival = chance(np.interp(edges, places, odds) - beyond / SPREAD)
    survival[0], survival[-1] = 1, 0
    return survival[:-1] - survival[1:]


def around(completion: float, spread: float) -> NDArray[np.float64]:
    """Return a logistic distribution over `GRID`, with this centre and scale."""
    return likelihood(GRID, (completion - GRID) / spread)


def chance(log_odds: ArrayLike) -> NDArray[np.float64]:
    """Turn log-odds into probabilities."""
    return np.asarray((1 + np.tanh(np.asarray(log_odds) / 2)) / 2, dtype=np.float64)
