"""ROS 2 and ROS 1 bags, whole or as a killed recorder left them.

The containers are scanned here instead of through their indexes: an unfinished bag has none, and
knowing where each image lies lets a reader fetch only the frames that it samples.
"""

from egotsr_ros.data.sources.rosbag.layout import find

__all__ = ["find"]
