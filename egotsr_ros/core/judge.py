"""What the tracker and the evaluation ask of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core.episode import Image
from egotsr_ros.core.task import Task

Encoded: TypeAlias = Any
"""A frame as one judge holds it. Only that judge looks inside."""


@dataclass(frozen=True)
class Verdict:
    """The log-odds that a pair's first frame is closer to completion than its second."""

    forward: float
    """With the first frame shown as img1."""
    inverse: float
    """With the first frame shown as img2."""

    @property
    def log_odds(self) -> float:
        """The mean of both orders, which cancels any preference for a position."""
        return (self.forward + self.inverse) / 2

    @property
    def disagreement(self) -> float:
        """Half the distance between the two orders' log-odds."""
        return abs(self.forward - self.inverse) / 2


@dataclass(frozen=True)
class Answers:
    """A judge's answers, in the order of the questions."""

    verdicts: tuple[Verdict, ...] = ()
    finished: tuple[float, ...] = ()
    """For each frame asked about, the log-odds that the task is finished in it."""
    strangeness: tuple[float, ...] = ()
    """For the same frames, a value above 1 for each that cannot be judged, such as a blank picture.

    Empty from a judge that cannot tell.
    """


class Judge(Protocol):
    """Says which of two frames is closer to completion, and whether a frame shows the end."""

    def encode(self, images: Sequence[Image]) -> list[Encoded]:
        """Do the work that depends on one frame alone, so that it is done once."""
        ...

    def ask(
        self,
        task: Task,
        pairs: Sequence[tuple[Encoded, Encoded]] = (),
        finished: Sequence[Encoded] = (),
    ) -> Answers:
        """Compare each pair in both orders, and ask of each `finished` frame if it is the end."""
        ...


class Planner(Protocol):
    """Splits an instruction into subtasks."""

    def plan(self, instruction: str, image: Image | None = None) -> tuple[str, ...]:
        """Return the subtasks in order, or none when the planner knows of none."""
        ...


class Embedder(Protocol):
    """Maps pictures to vectors whose dot product says how alike they look."""

    def embed(self, images: Sequence[Image]) -> NDArray[np.float32]:
        """Return one row of unit length per image."""
        ...
