"""Verdicts to completion to state, in NumPy alone."""

from egotsr_ros.tracking.keyframes import KeyframeTracker
from egotsr_ros.tracking.ladder import Calibration, Ladder
from egotsr_ros.tracking.tracker import LadderTracker, Tracker, UnsureTracker

__all__ = ["Calibration", "KeyframeTracker", "Ladder", "LadderTracker", "Tracker", "UnsureTracker"]
