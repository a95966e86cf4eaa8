"""Chooses frames by their times, before any is decoded."""

import math

import numpy as np
from numpy.typing import NDArray

from egotsr_ros.core import SourceError

TOLERANCE = 1e-4
"""Seconds within which two times are the same instant: containers and people round them."""


def sample(times: NDArray[np.float64], rate: float | None, ending: bool = False) -> NDArray[np.intp]:
    """Return the indices of the first frame in each period of a fixed grid, and with `ending` the very last.

    The grid keeps the mean rate, where waiting a whole period after each frame would turn
    3 Hz from 10 fps into 2.5 Hz. A gap in the recording stays a gap.
    """
    if rate is not None and not 0 < rate < math.inf:
        raise SourceError(f"the rate must be above zero, not {rate:g}")
    if rate is None or len(times) < 2:
        return np.arange(len(times))
    # A frame that comes a little early still counts for its tick, or jitter would drop it.
    early = min(float(np.median(np.diff(times))), 1 / rate) / 4
    ticks = np.floor((times - times[0] + early) * rate)
    ticks[-1] += ending
    return np.flatnonzero(np.diff(ticks, prepend=-1))
