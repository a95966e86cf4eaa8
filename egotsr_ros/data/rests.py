"""Finds the rests in a recording: the stretches in which its picture changes far less than at work."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.data.motion import FLOOR

Floats: TypeAlias = NDArray[np.float64]

QUIET = 0.4
"""On a log scale from the quietest steps' change to the busy ones', a rest lies under this share."""
FULL_REST = 2.0
"""Seconds. A longer rest is no surer sign that an attempt begins or ends."""


def quiet(changes: Floats) -> NDArray[np.bool_]:
    """Mark the steps between frames in which next to nothing changes."""
    if not len(busy := changes[changes > FLOOR]):
        return np.ones(len(changes), bool)
    low, high = np.log1p([np.quantile(changes, 0.02), np.quantile(busy, 0.75)])
    return np.asarray(np.log1p(changes) < low + QUIET * (high - low))


def stretches(marked: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """Return where each run of marks starts and stops: of `quiet` steps, a rest's first and last frame."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
