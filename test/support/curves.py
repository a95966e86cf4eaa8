"""The parts of a shift, as true completions at 10 Hz."""

import numpy as np


def stay(level, seconds):
    return [level] * round(10 * seconds)


def move(start, end, seconds):
    return np.linspace(start, end, round(10 * seconds)).tolist()


WAIT = stay(0, 2.5)
WORK = move(0, 1, 6) + stay(1, 2)
RESET = move(1, 0, 3) + WAIT
HALF = move(0, 0.5, 3) + stay(0.5, 1)
UNDO = move(0.5, 0, 2) + WAIT
COVERED = stay(2, 1)
"""A second of a scene that the oracle does not know."""
