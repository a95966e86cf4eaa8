"""Verdicts to completion to state, in NumPy alone."""

from egotsr_ros.tracking.ladder import Calibration, Ladder
from egotsr_ros.tracking.tracker import LadderTracker, Tracker, UnsureTracker

__all__ = ["Calibration", "Ladder", "LadderTracker", "Tracker", "UnsureTracker"]
