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
        config, prior = self._config, self._expect(elapsed)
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

    def _expect(self, elapsed: float) -> NDArray[np.float64]:
        config = self._config
        moves = _bell(max(config.least_step, config.pace * elapsed / config.seconds))
        moved = _blur(self._mass / _blur(np.ones(len(GRID)), moves), moves)
        return (1 - config.jump) * moved + config.jump / len(GRID)

    @classmethod
    def smooth(
        cls, config: TrackerConfig, times: Sequence[float], frames: Sequence[Sequence[NDArray[np.float64]]]
    ) -> list[float]:
        """Return each frame's completion, given the likelihoods of all frames before and after it.

        Completion is as likely to fall as to rise, so the same filter serves in both directions.
        """
        forward, backward, both, masses = cls(config), cls(config), cls(config), []
        gaps = np.diff([*times[:1], *times, *times[-1:]])
        for gap, views in zip(gaps, frames, strict=False):
            forward.update(gap, views)
            masses.append(forward._mass)
        found = []
        for gap, views, mass in zip(gaps[::-1], frames[::-1], masses[::-1], strict=False):
            both._mass = mass * backward._expect(gap)
            found.append(both.estimate()[0])
            backward.update(gap, views)
        return found[::-1]


def _bell(width: float) -> NDArray[np.float64]:
    return np.asarray(np.exp(np.maximum(-0.5 * (GAPS / width) ** 2, -50)))  # Denormal numbers are slow.


def _blur(mass: NDArray[np.float64], bell: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.convolve(bell, mass, "valid"))
