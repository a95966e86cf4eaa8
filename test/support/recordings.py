"""Writes small videos and rosbags."""

import io
import os
import struct
from fractions import Fraction
from functools import cache
from itertools import chain
from pathlib import Path

import av
import numpy as np
import PIL.Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

EPOCH = 1_700_000_000 * 10**9


def numbered(count, first=0, width=64, height=48):
    """Return pictures that `number_of` still tells apart after lossy compression."""
    bits = (np.arange(first, first + count)[:, None] >> np.arange(8)) & 1
    rows = (bits[:, np.arange(width) * 8 // width] * 200 + 20).astype(np.uint8)
    return [np.ascontiguousarray(np.broadcast_to(row[None, :, None], (height, width, 3))) for row in rows]


def number_of(image):
    height, width, _ = image.shape
    return sum(int(image[height // 2, (2 * bit + 1) * width // 16, 1] > 120) << bit for bit in range(8))


def numbers(episode, rate=None):
    return [number_of(frame.image) for frame in episode.frames(rate)]


def write_video(path, images, fps, codec="libx264", times=None, rotation=0, options=None, muxer=None):
    """Write a video; `times` in seconds makes its rate variable, `rotation` is counter-clockwise."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    images = iter(images)
    first = next(images)
    rate = Fraction(fps).limit_denominator(1001)
    with av.open(str(path), "w", options=muxer or {}) as file:
        # With its macroblock tree, x264 can write the same pictures differently each time.
        stream = file.add_stream(codec, rate, options={"x264-params": "mbtree=0", **(options or {})})
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = unit = 1 / rate if times is None else Fraction(1, 1000)
        for index, image in enumerate(chain([first], images)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = index if times is None else round(times[index] * 1000), unit
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    # As root, SVT-AV1 leaves its caller at real-time priority, where spinning threads starve all others.
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    if rotation:
        _mark_rotated(path, rotation)
    return path


def _mark_rotated(path, degrees):
    """Write the matrix of an MP4's track header, as a phone does."""
    data = bytearray(path.read_bytes())
    cos, sin = (round(2**16 * function(np.radians(degrees))) for function in (np.cos, np.sin))
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, cos, -sin, 0, sin, cos)
    path.write_bytes(data)


@cache
def typestore(ros1=False):
    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)


def _header(stamp, ros1):
    types = typestore(ros1).types
    time = types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    return types["std_msgs/msg/Header"](*([0] if ros1 else []), time, "camera")


def raw_message(pixels, encoding="rgb8", stamp=0, ros1=False, padding=0):
    """Return an `Image` that holds the array's bytes, with `padding` more in each row."""
    height, width = pixels.shape[:2]
    rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(height, -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=99)
    big = int(pixels.dtype.byteorder == ">")
    kind = typestore(ros1).types["sensor_msgs/msg/Image"]
    return kind(_header(stamp, ros1), height, width, encoding, big, rows.shape[1], rows.ravel())


def picture_file(image, codec="JPEG"):
    file = io.BytesIO()
    PIL.Image.fromarray(image).save(file, codec, quality=90)
    return file.getvalue()


def compressed_message(data, label="rgb8; jpeg compressed bgr8", stamp=0, ros1=False):
    kind = typestore(ros1).types["sensor_msgs/msg/CompressedImage"]
    return kind(_header(stamp, ros1), label, np.frombuffer(data, np.uint8))


def text_message(text, ros1=False):
    return typestore(ros1).types["std_msgs/msg/String"](text)


def camera_messages(images, fps, topic="/camera/image_raw", compressed=False, ros1=False, start=0.0):
    """Yield (topic, receive time in nanoseconds, message), stamped when received."""
    for index, image in enumerate(images):
        time = EPOCH + round((start + index / fps) * 1e9)
        if compressed:
            yield topic, time, compressed_message(picture_file(image), stamp=time, ros1=ros1)
        else:
            yield topic, time, raw_message(image, stamp=time, ros1=ros1)


def write_messages(path, messages, storage="mcap", compression=None):
    """Write (topic, receive time, message) as a ROS 2 bag folder, or as ROS 1 if the path ends in .bag.

    `compression` is file, message or storage for ROS 2, and bz2 or lz4 for ROS 1.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    ros1 = path.suffix == ".bag"
    store = typestore(ros1)
    if ros1:
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD
            )
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    connections = {}
    with writer:
        for topic, time, message in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connections[topic], time, serialize(message, message.__msgtype__))
    return path


def write_bag(
    path, images, fps, topic="/camera/image_raw", compressed=False, storage="mcap", compression=None
):
    """Write one camera as a bag, in rgb8 or JPEG."""
    messages = camera_messages(images, fps, topic, compressed, ros1=Path(path).suffix == ".bag")
    return write_messages(path, messages, storage, compression)
