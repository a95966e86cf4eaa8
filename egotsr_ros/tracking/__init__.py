"""Evidence, then a filter, then states: from a judge's answers to progress, in NumPy alone."""

from egotsr_ros.tracking.config import Overrides, TrackerConfig
from egotsr_ros.tracking.evidence import Evidence, NoEvidence, Source
from egotsr_ros.tracking.keyframes import KeyframeEvidence
from egotsr_ros.tracking.ladder import Ladder, LadderEvidence
from egotsr_ros.tracking.scenes import Scenes
from egotsr_ros.tracking.tracker import Tracker

__all__ = [
    "Evidence",
    "KeyframeEvidence",
    "Ladder",
    "LadderEvidence",
    "NoEvidence",
    "Overrides",
    "Scenes",
    "Source",
    "Tracker",
    "TrackerConfig",
]
