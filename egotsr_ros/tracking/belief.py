"""A Bayes filter over completion. Time widens the belief and never shifts it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.tracking.ladder import GRID

JUMP = 0.005
"""The chance, per frame, that the scene changed to any other completion at once."""
OUTLIER = 0.03
"""The chance that a frame's verdicts are simply wrong."""
PACE = 4.0
"""The standard deviation of the task's speed, in units of the demonstrations' speed."""
MIN_STEP = 0.015
NEAR = 0.1
SQUARED_GAPS = (GRID[:, None] - GRID) ** 2
WINDOWS = np.exp(-0.5 * SQUARED_GAPS / NEAR**2)


class Belief:
    """Starts flat, since a task may start half finished."""

    def __init__(self, task_seconds: float) -> None:
        self._task_seconds = task_seconds
        self._mass: NDArray[np.float64] = np.full(len(GRID), 1 / len(GRID))

    def update(self, elapsed: float, views: Sequence[NDArray[np.float64]]) -> float:
        """Take in a frame seen `elapsed` seconds after the last; return how expected it was.

        `views` holds each camera's likelihood. The result is 1 for a frame that a flat belief would have
        expected as much.
        """
        step = max(MIN_STEP, PACE * elapsed / self._task_seconds)
        moves = np.exp(np.maximum(-0.5 * SQUARED_GAPS / step**2, -50))  # Denormal numbers are slow.
        prior = (1 - JUMP) * (moves / moves.sum(axis=0)) @ self._mass + JUMP / len(GRID)
        evidence = np.prod((1 - OUTLIER) * np.array(views) + OUTLIER / len(GRID), axis=0)
        mass = prior * evidence / evidence.sum()
        self._mass = mass / mass.sum()
        return float(mass.sum() * len(GRID))

    def estimate(self) -> tuple[float, float]:
        """Return the centre of the heaviest peak, and the belief that lies near it."""
        peak = WINDOWS[np.argmax(WINDOWS @ self._mass)] * self._mass
        completion = float(np.clip(peak @ GRID / peak.sum(), 0, 1))
        return completion, float(self._mass[np.abs(np.clip(GRID, 0, 1) - completion) <= NEAR].sum())
