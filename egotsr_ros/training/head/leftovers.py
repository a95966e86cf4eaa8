"""Tells, with no training, which endings still show something that the task does away with.

A *leftover* is a patch of an ending that some other episodes have at their start and not at their end: a tin
that is still shut, a cup that is still empty. Unlike a vote, it points the same way however many fail.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from egotsr_ros.judges.landmarks import WORST, distances, unit
from egotsr_ros.training.head.dataset import Demonstration

WITNESSES, PANELS, ROUNDS = 4, 60, 4
"""An ending is held against panels of so few episodes that many panels have no failure."""
FAVOUR = 1.5
"""By these log-odds for each standard deviation, a round prefers the witnesses that had few leftovers."""
FIXED = 0.25
"""A patch that this share of the starts show in the same place is background, which a robot may cover."""


class Leftovers:
    """Compares the endings of one task's episodes with each other's starts and endings."""

    def __init__(self, demos: Sequence[Demonstration]) -> None:
        starts, ends = (np.stack([unit(demo.plain.patches[at].numpy()) for demo in demos]) for at in (0, -1))
        self._gaps = np.array([[distances(ends, frame) for frame in frames] for frames in (starts, ends)])
        """Starts and endings x witnesses x episodes x patches."""
        self._gaps[:, range(len(demos)), range(len(demos))] = np.inf
        self._weights = np.quantile(1 - np.einsum("ipc,jpc->ijp", ends, starts), FIXED, axis=1)

    def beside(self, witnesses: NDArray[np.bool_ | np.int_], weights: ArrayLike = 1) -> NDArray[np.float64]:
        """Return how much is left over in each ending, if these two or more episodes are the successes."""
        from_starts, from_ends = self._gaps[:, witnesses].min(1)
        return np.asarray(np.sort((from_ends - from_starts) * weights)[:, -WORST:].mean(1), float)

    def unaided(self, seed: int) -> NDArray[np.float64]:
        """Return the same, where nobody knows which are the successes."""
        rng, found = np.random.default_rng(seed), np.zeros(len(self._weights))
        for _ in range(ROUNDS):
            odds = np.exp(-FAVOUR * (found - found.mean()) / (found.std() + 1e-9))
            panels = [rng.choice(len(odds), WITNESSES, False, odds / odds.sum()) for _ in range(PANELS)]
            found = np.mean([self.beside(panel, self._weights) for panel in panels], axis=0)
        return found
