"""LeRobot datasets, versions 2.0, 2.1 and 3.0."""

from egotsr_ros.data.sources.lerobot.dataset import find

__all__ = ["find"]
