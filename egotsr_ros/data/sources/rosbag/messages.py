"""Deserialises the three message types that are read. They are the same in every ROS 2 release."""

import struct
from functools import cache
from typing import Any

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources.rosbag.storage import ZSTD_MAGIC, Channel, Place, Storage, unpack

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
TEXT = "std_msgs/msg/String"

_THROUGH_STAMP = 12


def read_message(storage: Storage, channel: Channel, place: Place) -> Any:
    from rosbags.serde import SerdeError

    data = storage.read(place)
    if _is_packed(channel, data):
        data = unpack("zstd", data)
    types = _types(channel.ros1)
    try:
        if not channel.ros1:
            return types.deserialize_cdr(data, channel.kind)
        # The store's own call refuses bytes after the last field, where the RealSense Viewer adds one.
        definition = types.get_msgdef(channel.kind)
        message, end = definition.deserialize_ros1(data, 0, definition.cls, types)
        if end > len(data):
            raise ValueError
        return message
    except (SerdeError, struct.error, ValueError, AssertionError, IndexError) as error:
        raise SourceError("the message is damaged") from error


def read_stamp(storage: Storage, channel: Channel, place: Place) -> int | None:
    """Return `header.stamp` in nanoseconds without reading the pixels, or None if it is unreadable."""
    data = storage.read(place, _THROUGH_STAMP)
    if _is_packed(channel, data):
        data = unpack("zstd", storage.read(place))
    if len(data) < _THROUGH_STAMP:
        return None
    # Four bytes precede the stamp in both: ROS 1's sequence number, or CDR's byte order and options.
    seconds, nanoseconds = struct.unpack_from("<iI" if channel.ros1 or data[1] & 1 else ">iI", data, 4)
    return int(seconds * 10**9 + nanoseconds)


def _is_packed(channel: Channel, data: bytes) -> bool:
    """Recognise `--compression-mode message` without `metadata.yaml`: CDR starts with a zero."""
    return not channel.ros1 and data.startswith(ZSTD_MAGIC)


@cache
def _types(ros1: bool) -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
