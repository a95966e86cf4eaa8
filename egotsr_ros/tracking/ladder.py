"""Reference frames of known completion, and what verdicts against them say about a live frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import Encoded, Verdict

GRID = np.linspace(-0.2, 1.2, 141)
"""Candidate completions. They run past both ends, or estimates near 0 and 1 would lean inward."""

SPREAD = 0.04
"""A judge is taught to answer with log-odds of (difference in completion) / SPREAD."""


@dataclass(frozen=True)
class Calibration:
    """What `teach` measured about one task."""

    seconds: float
    """A demonstration's usual length. It bounds how fast completion moves, in either direction."""
    finished_above: float
    """The finished question's log-odds that count as a yes."""
    patience: float = 0.0
    """The seconds without a gain that make a stall; 0 where that was not measured."""
    hits: tuple[float, ...] = (0.0, 1.0)
    """How often completion was right to within `NEAR`, at evenly spaced certainties from 0 to 1."""

    def confidence(self, certainty: float) -> float:
        """Return the chance that an estimate of which the tracker is this certain is right."""
        return float(np.interp(certainty, np.linspace(0, 1, len(self.hits)), self.hits))


@dataclass(frozen=True)
class Ladder:
    """Rungs in rising order of completion."""

    completions: tuple[float, ...]
    frames: tuple[Encoded, ...]
    calibration: Calibration
    caveat: str = ""
    """What every estimate's status says of it."""

    def nearest(self, completion: float, count: int) -> list[int]:
        """Return the indices of the `count` rungs nearest to `completion`, in rising order."""
        order = np.argsort(np.abs(np.array(self.completions) - completion), kind="stable")
        return sorted(order[:count].tolist())


def likelihood(rungs: Sequence[float], verdicts: Sequence[Verdict]) -> NDArray[np.float64]:
    """Return the share of belief that the verdicts put on each cell of `GRID`.

    A verdict is the chance that the frame lies past a rung, so together they trace a survival
    curve, and its slope is the density. A judge torn between start and end gives two peaks.
    """
    odds = np.sort([verdict.log_odds for verdict in verdicts])[::-1]
    half = (GRID[1] - GRID[0]) / 2
    edges = np.append(GRID - half, GRID[-1] + half)
    beyond = edges - np.clip(edges, rungs[0], rungs[-1])
    survival = _chance(np.interp(edges, rungs, odds) - beyond / SPREAD)
    return survival[:-1] - survival[1:]


def consistency(verdicts: Sequence[Verdict]) -> float:
    """Return 1 when both orders agree and no higher rung is easier to beat, and 0 for guesses."""
    forward = _chance(np.array([verdict.forward for verdict in verdicts]))
    inverse = _chance(np.array([verdict.inverse for verdict in verdicts]))
    rises = np.clip(np.diff((forward + inverse) / 2), 0, None).sum()
    return float(np.clip(1 - 2 * np.abs(forward - inverse).mean() - rises, 0, 1))


def _chance(log_odds: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2, dtype=np.float64)
