"""Deserialises the message types that are read. They are the same in every ROS 2 release."""

import struct
from functools import cache
from typing import Any

from egotsr_ros.core import SourceError
from egotsr_ros.data.sources.rosbag.storage import ZSTD_MAGIC, Channel, Place, Storage, unpack
from egotsr_ros.data.streams import STREAM_TYPES

TEXT = "std_msgs/msg/String"

_THROUGH_STAMP = 12
_FOXGLOVE, _FFMPEG = STREAM_TYPES
_FIELDS = {
    _FOXGLOVE: "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format",
    _FFMPEG: "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, uint8 flags, "
    "bool is_bigendian, uint8[] data",
}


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
    offset = 0 if channel.ros1 and channel.kind == _FOXGLOVE else 4  # That has no sequence number.
    seconds, nanoseconds = struct.unpack_from("<iI" if channel.ros1 or data[1] & 1 else ">iI", data, offset)
    return int(seconds * 10**9 + nanoseconds)


def _is_packed(channel: Channel, data: bytes) -> bool:
    """Recognise `--compression-mode message` without `metadata.yaml`: CDR starts with a zero."""
    return not channel.ros1 and data.startswith(ZSTD_MAGIC)


@cache
def _types(ros1: bool) -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    types = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name, fields in _FIELDS.items():
        types.register(get_types_from_msg(fields.replace(", ", "\n"), name))
    return types
