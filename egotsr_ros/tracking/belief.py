"""A Bayes filter over completion. Time widens the belief and never shifts it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.tracking.config import TrackerConfig
from egotsr_ros.tracking.evidence import GRID

GAPS = np.concatenate([GRID[0] - GRID[:0:-1], GRID - GRID[0]])
"""Every difference between two cells, in rising order."""


class Belief:
    """Starts flat, since a task may start half finished."""

    def __init__(self, config: TrackerConfig) -> None:
        self._config = config
        self._window = _bell(config.near)
        self._mass: NDArray[np.float64] = np.full(len(GRID), 1 / len(GRID))

    def update(self, elapsed: float, views: Sequence[NDArray[np.float64]]) -> bool:
        """Take in each camera's likelihood, `elapsed` seconds after the last; return if it was a surprise.

        A surprise is a frame that a flat belief would have expected more.
        """
        config = self._config
        moves = _bell(max(config.least_step, config.pace * elapsed / config.seconds))
        moved = _blur(self._mass / _blur(np.ones(len(GRID)), moves), moves)
        prior = (1 - config.jump) * moved + config.jump / len(GRID)
        evidence = np.prod((1 - config.outlier) * np.array(views) + config.outlier / len(GRID), axis=0)
        mass = prior * evidence / evidence.sum()
        self._mass = mass / mass.sum()
        return bool(mass.sum() * len(GRID) < 1)

    def estimate(self) -> tuple[float, float]:
        """Return the centre of the heaviest peak, and the belief that lies near it."""
        start = len(GRID) - 1 - int(np.argmax(_blur(self._mass, self._window)))
        peak = self._window[start : start + len(GRID)] * self._mass
        completion = float(np.clip(peak @ GRID / peak.sum(), 0, 1))
        near = np.abs(np.clip(GRID, 0, 1) - completion) <= self._config.near
        return completion, float(self._mass[near].sum())


def _bell(width: float) -> NDArray[np.float64]:
    return np.asarray(np.exp(np.maximum(-0.5 * (GAPS / width) ** 2, -50)))  # Denormal numbers are slow.


def _blur(mass: NDArray[np.float64], bell: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.convolve(bell, mass, "valid"))
