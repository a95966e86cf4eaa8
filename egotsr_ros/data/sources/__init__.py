"""Opens rosbags, LeRobot and AgiBot datasets and videos as episodes."""

from egotsr_ros.data.sources.catalog import open_episodes
from egotsr_ros.data.sources.selection import Selection

__all__ = ["Selection", "open_episodes"]
